"""The canvas. It paints the graph itself, since a Qt item for each card and wire is too slow for large graphs.

`scene` keeps a `Card` for each node and a `Wire` for each edge (both in `shapes`), and reports the areas that an edit
*damaged*. `backing` holds a picture of the view and has `renderer` paint only those areas again. `viewport` zooms and
pans, and `view` turns the pointer and the keys into `gestures` and edits. `marks` is what a run or a check adds,
`data_links` what a selection adds, and `covers` what floats above.
"""
