"""Runs a program: the scheduler, the state, the events and the asyncio runner."""
