"""Score stromal tumor-infiltrating lymphocytes on breast cancer H&E slides. For research only."""

import lazy_loader

# Lazy, so that listing napari's plugins and `weakstil --help` import no torch.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
