"""Many runs at once: a batch, and the host of served runs. Nothing here prints or speaks HTTP."""
