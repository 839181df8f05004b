"""The canvas: geometry that follows the document, painters for it, and the gestures that edit it."""
