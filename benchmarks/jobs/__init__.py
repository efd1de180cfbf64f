"""A job does its imports and loading, and returns the work to time.

The work returns how much it produced, so that the tools can be seen to do the same. Where counting
that takes time, the job also returns a function that counts the output, outside the clock.
"""
