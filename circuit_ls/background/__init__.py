"""This package runs slow work in worker processes, and keeps a project's plans current.

The server uses `BackgroundPlanner`, and the command line uses `pool.run_all`. Both send the tasks of `tasks.py`.
The modules `handlers`, `selection`, `snapshots` and `pages` are imported only inside a worker.
"""
