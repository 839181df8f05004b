"""Installing Stepwire as an application: an environment that lasts, and an entry in the system's menu."""
