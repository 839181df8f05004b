from stepwire.markdown import stretches_of

__all__ = ["stretches_of"]
