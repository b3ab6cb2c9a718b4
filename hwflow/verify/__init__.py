"""Read the written files back, and find out what they would do once made.

geometry → layout → chip ─┐
                          ├─→ classifier
      mask_files → masks ─┘
"""
