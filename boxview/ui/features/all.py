"""Each feature adds its actions, views, panels and layers to the window, in this order."""

from boxview.ui.features import (
    appearance,
    changes,
    classes,
    editing,
    evaluation,
    export,
    files,
    filtering,
    grids,
    help_menu,
    image_view,
    images,
    importing,
    predictions,
    problems,
    remembering,
    review,
    saving,
    side_panels,
    statistics,
)
from boxview.ui.features.editing import clipboard, drawing, navigation, shapes
from boxview.ui.features.models import looks, outlines
from boxview.ui.features.saving import crash_recovery, outside_changes, past_saves
from boxview.ui.shell.window import Feature

FEATURES: tuple[Feature, ...] = (
    image_view.ImageView,  # a launch shows its picture before the others are even imported
    files.Files,
    importing.Importing,
    export.Export,
    drawing.Drawing,
    editing.Editing,
    shapes.ShapeEditing,
    clipboard.Clipboard,
    navigation.Navigation,
    grids.Grids,
    statistics.StatisticsView,
    filtering.Filtering,
    side_panels.SidePanels,
    problems.ProblemList,
    predictions.PredictionsFeature,
    looks.Likeness,
    outlines.Outlining,
    evaluation.EvaluationView,
    classes.Classes,
    review.Reviewing,
    images.ManagingImages,
    changes.Changes,
    crash_recovery.CrashRecovery,
    outside_changes.OutsideWatch,
    past_saves.PastSaves,
    saving.Autosave,
    appearance.Appearance,
    help_menu.HelpMenu,
    remembering.Remembering,
)
