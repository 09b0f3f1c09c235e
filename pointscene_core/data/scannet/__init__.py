"""ScanNet v2, with SceneCAD's layouts and Scan2CAD's aligned ShapeNet models."""
