"""Each action is declared once. Menus, the toolbar and the list of keys come from that."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from msgspec import Struct
from PySide6.QtCore import QEvent, QKeyCombination, QObject, QPoint, Qt, Signal
from PySide6.QtGui import QAction, QKeyEvent, QKeySequence
from PySide6.QtWidgets import QMenu, QMenuBar, QWidget

from boxview.model.errors import BoxviewError
from boxview.ui.shell.icons import icon
from boxview.ui.shell.state import State
from boxview.ui.shell.text import caption, tooltip

MENUS = ("File", "Edit", "View", "Go", "Dataset", "Predictions", "Help")
_LOOKING = ("View", "Go", "Help")  # the menus that stay usable during a bulk edit


class Action(Struct, frozen=True):
    name: str
    text: str
    run: Callable[[], object]  # a BoxviewError from it is shown to the user
    menu: str  # one of MENUS, or a submenu such as "View/Appearance"
    group: int = 0  # menus sort by it, with a line between groups
    keys: tuple[str, ...] = ()
    icon: str | None = None  # a Phosphor name
    tip: str = ""
    enabled: Callable[[], bool] | None = None
    needs: str = ""  # to be enabled, as in "a selected box"; its keys then say so
    # Why it cannot be used with this dataset. That disables it, and its tooltip and keys say so.
    refusal: Callable[[], str | None] | None = None
    checked: Callable[[], bool] | None = None
    live_text: Callable[[], str] | None = None  # replaces text, as in "Undo move 1 box"
    # The context menus to join: box, polygon, keypoint, canvas, image or class.
    contexts: tuple[str, ...] = ()
    scope: QWidget | None = None  # the keys work only while it has the focus
    # The keys and text of one line in the list of keys that stands for several actions.
    # Such actions appear in no menu.
    family: tuple[str, str] | None = None
    waits: bool = False  # for the end of a bulk edit, and so need not be disabled during one

    @property
    def keys_text(self) -> str:
        native = QKeySequence.SequenceFormat.NativeText
        return ", ".join(QKeySequence(key).toString(native) for key in self.keys)


class ActionTable(QObject):
    said = Signal(str)  # why a key did nothing

    def __init__(self, window: QWidget, state: State) -> None:
        super().__init__(window)
        self._window, self._state = window, state
        self._entries: dict[str, tuple[Action, QAction]] = {}
        self._submenus: list[tuple[str, int, QMenu]] = []
        for signal in (
            state.edited,
            state.image_changed,
            state.selection_changed,
            state.appearance_changed,
            state.filter_changed,
            state.view_changed,
            state.blocked_changed,
        ):
            signal.connect(self.refresh)
        window.installEventFilter(self)

    def __iter__(self) -> Iterator[Action]:
        """Go through the actions in the order of the menus."""
        actions = [action for action, _ in self._entries.values()]
        return iter(sorted(actions, key=lambda a: (MENUS.index(a.menu.split("/")[0]), a.group)))

    def __getitem__(self, name: str) -> QAction:
        return self._entries[name][1]

    def add(self, *actions: Action) -> None:
        for action in actions:
            if action.name in self._entries:
                raise ValueError(f"Two actions are called {action.name}.")
            made = QAction(self)
            made.setShortcuts([QKeySequence(key) for key in action.keys])
            made.setCheckable(action.checked is not None)
            if action.icon is not None:
                made.setIcon(icon(action.icon))
                made.setIconVisibleInMenu(action.checked is None)
            if action.scope is not None:
                made.setShortcutContext(Qt.ShortcutContext.WidgetWithChildrenShortcut)
            made.triggered.connect(partial(self._run, action))
            (action.scope or self._window).addAction(made)
            self._entries[action.name] = action, made
            _describe(action, made, action.text)

    def add_submenu(self, menu: str, group: int, submenu: QMenu) -> None:
        """Place a menu that fills itself, such as the recent datasets."""
        self._submenus.append((menu, group, submenu))

    def refresh(self) -> None:
        """Ask each action again whether it is enabled. Changes of the State do this already."""
        for action, made in self._entries.values():
            if self._state.editing and not (action.waits or action.menu.startswith(_LOOKING)):
                made.setEnabled(False)
                continue
            why = action.refusal() if action.refusal else None
            made.setEnabled(not why and (action.enabled is None or action.enabled()))
            if action.checked is not None:
                made.setChecked(action.checked())
            if action.live_text is not None or action.refusal is not None:
                _describe(
                    action, made, action.live_text() if action.live_text else action.text, why
                )

    def fill_menu_bar(self, bar: QMenuBar) -> None:
        items: dict[str, list[tuple[int, QAction]]] = {title: [] for title in MENUS}
        nested: dict[str, QMenu] = {}
        bar.clear()
        for action in self:
            title, _, inner = action.menu.partition("/")
            if action.family is not None:
                continue
            if not inner:
                items[title].append((action.group, self[action.name]))
                continue
            if action.menu not in nested:
                nested[action.menu] = QMenu(inner, bar)
                nested[action.menu].setToolTipsVisible(action.refusal is not None)
                items[title].append((action.group, nested[action.menu].menuAction()))
            nested[action.menu].addAction(self[action.name])
        for title, group, submenu in self._submenus:
            items[title].append((group, submenu.menuAction()))
        for title, entries in items.items():
            if entries:
                menu = QMenu(f"&{title}", bar)
                _fill(menu, entries)
                bar.addMenu(menu)
        self.refresh()

    def popup(self, context: str, position: QPoint, also: Sequence[str] = ()) -> None:
        """Show the context menu of that name at a global position, with other contexts' items."""
        entries = [(a.group, self[a.name]) for a in self if {context, *also} & {*a.contexts}]
        menu = QMenu(self._window)
        menu.setAttribute(Qt.WidgetAttribute.WA_DeleteOnClose)
        _fill(menu, entries)
        menu.popup(position)

    def why_disabled(self, action: Action) -> str:
        if self._state.document is None:
            return "Open a dataset first."
        lack = f"needs {action.needs}" if action.needs else "is not available now"
        refusal = action.refusal() if action.refusal and not self._state.editing else None
        return refusal or self._state.blocked or f"“{action.text.rstrip('…')}” {lack}."

    def eventFilter(self, watched: QObject, event: QEvent) -> bool:
        """A key gets as far as the window only if no action and no control has taken it."""
        if isinstance(event, QKeyEvent) and event.type() == QEvent.Type.KeyPress:
            self._explain(event)
        return False

    def _explain(self, event: QKeyEvent) -> None:
        modifiers = event.modifiers() & ~Qt.KeyboardModifier.KeypadModifier
        if event.text().strip() and event.text().isprintable() and not event.text().isalpha():
            modifiers &= ~Qt.KeyboardModifier.ShiftModifier  # it only chose the sign
        pressed = QKeySequence(QKeyCombination(modifiers, Qt.Key(event.key())))
        for action, made in self._entries.values():
            in_scope = action.scope is None or action.scope.hasFocus()
            if in_scope and not made.isEnabled() and pressed in made.shortcuts():
                lasting = action.refusal and not self._state.editing and action.refusal()
                (self._state.refused if lasting else self.said).emit(self.why_disabled(action))
                return

    def _run(self, action: Action, _checked: bool = False) -> None:
        self._state.settle()
        try:
            action.run()
        except BoxviewError as error:
            self._state.refused.emit(str(error))
        self.refresh()


def _describe(action: Action, made: QAction, text: str, refusal: str | None = None) -> None:
    if made.data() == (said := f"{text}\n{refusal}"):
        return
    made.setData(said)
    keys = f" ({action.keys_text})" if action.keys else ""
    made.setText(caption(text))
    made.setToolTip(tooltip(refusal or f"{action.tip or text.rstrip('…')}{keys}"))


def _fill(menu: QMenu, entries: list[tuple[int, QAction]]) -> None:
    previous = None
    for group, action in sorted(entries, key=lambda entry: entry[0]):
        if previous not in (None, group):
            menu.addSeparator()
        menu.addAction(action)
        previous = group
