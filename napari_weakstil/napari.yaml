name: napari-weakstil
display_name: WeakSTIL
categories: [Annotation, Measurement, IO]
contributions:
  commands:
    - id: napari-weakstil.panel
      title: Score stromal TILs
      python_name: napari_weakstil.viewer.widgets.panel:Panel
    - id: napari-weakstil.read
      title: Open a slide or import a tumor bed
      python_name: napari_weakstil.viewer.reader:get_reader
    - id: napari-weakstil.write
      title: Save the tumor bed or the scored tiles for QuPath
      python_name: napari_weakstil.viewer.reader:write_geojson
    - id: napari-weakstil.synthetic
      title: Open a synthetic tumor
      python_name: napari_weakstil.viewer.sample_data:synthetic
    - id: napari-weakstil.real_tissue
      title: Open a mosaic of real breast tissue
      python_name: napari_weakstil.viewer.sample_data:real_tissue
    - id: napari-weakstil.dilution
      title: Open the dilution lesson
      python_name: napari_weakstil.viewer.sample_data:dilution
    - id: napari-weakstil.edge_tiles
      title: Open the edge-tile lesson
      python_name: napari_weakstil.viewer.sample_data:edge_tiles
  widgets:
    - command: napari-weakstil.panel
      display_name: sTIL score
  readers:
    - command: napari-weakstil.read
      accepts_directories: true
      filename_patterns: [
        "*.svs", "*.tif", "*.tiff", "*.ndpi", "*.mrxs", "*.scn", "*.bif", "*.vms", "*.vmu",
        "*.svslide", "*.dcm", "*.czi", "*.avs", "*.btf", "*.tf2", "*.tf8", "*.zarr",
        "*.qptiff", "*.png", "*.jpg", "*.jpeg",
        "*.geojson", "*.json", "*.anot", "*.xml", "*.annotations", "*.ndpa", "*.csv",
        "*.geojson.gz", "*.json.gz", "*.geojson.zip",
      ]
  writers:
    - command: napari-weakstil.write
      display_name: QuPath annotations
      layer_types: [shapes]
      filename_extensions: [.geojson]
    - command: napari-weakstil.write
      display_name: QuPath tiles
      layer_types: [image]
      filename_extensions: [.geojson]
  sample_data:
    - command: napari-weakstil.synthetic
      key: synthetic
      display_name: Synthetic tumor
    - command: napari-weakstil.real_tissue
      key: real-tissue
      display_name: Real breast tissue (6 MB download)
    - command: napari-weakstil.dilution
      key: dilution
      display_name: "Failure mode: dilution (synthetic)"
    - command: napari-weakstil.edge_tiles
      key: edge-tiles
      display_name: "Failure mode: edge tiles (synthetic)"
