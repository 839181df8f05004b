"""The debugger's docked panels, and the widgets that only they use."""
