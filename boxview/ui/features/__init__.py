"""Each feature adds its actions, views, panels and layers to the window, in this order."""

from boxview.ui.features import (
    appearance,
    autosave,
    changes,
    clipboard,
    crash_recovery,
    editing,
    export,
    files,
    filtering,
    grids,
    help_menu,
    image_view,
    importing,
    navigation,
    outside_changes,
    past_saves,
    problems,
    side_panels,
)
from boxview.ui.window import Feature

FEATURES: tuple[Feature, ...] = (
    files.Files,
    importing.Importing,
    export.Export,
    editing.Editing,
    clipboard.Clipboard,
    navigation.Navigation,
    image_view.ImageView,
    grids.Grids,
    filtering.Filtering,
    side_panels.SidePanels,
    problems.ProblemList,
    changes.Changes,
    crash_recovery.CrashRecovery,
    outside_changes.OutsideWatch,
    past_saves.PastSaves,
    autosave.Autosave,
    appearance.Appearance,
    help_menu.HelpMenu,
)
