"""python -m napari_weakstil.cli"""

from napari_weakstil.cli.app import main

main()
