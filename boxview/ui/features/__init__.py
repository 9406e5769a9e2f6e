"""Each feature adds its actions, views, panels and layers to the window, in this order."""

from boxview.ui.features import (
    appearance,
    clipboard,
    editing,
    export,
    files,
    filtering,
    help_menu,
    image_view,
    navigation,
    reading_problems,
    side_panels,
)
from boxview.ui.window import Feature

FEATURES: tuple[Feature, ...] = (
    files.Files,
    export.Export,
    editing.Editing,
    clipboard.Clipboard,
    navigation.Navigation,
    image_view.ImageView,
    filtering.Filtering,
    side_panels.SidePanels,
    reading_problems.ReadingProblems,
    appearance.Appearance,
    help_menu.HelpMenu,
)
