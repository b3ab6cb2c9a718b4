"""The layers and a test structure on one die: packing → floorplan → drawing."""
