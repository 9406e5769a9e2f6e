from tests.ui.driver import launch

__all__ = ["launch"]
