"""The debugger's docked panels, and the widgets that they are made of."""
