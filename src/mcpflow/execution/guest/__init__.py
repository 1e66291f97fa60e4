"""Code that runs on the dataset's Python: standard library only, and nothing from mcpflow.

    mcpflow ── warden ── worker ── keeper ─┬─ run_workflow.py
                                           └─ server.py

The worker holds the imported libraries and forks a keeper for each job. The keeper contains the job's programs, copies
their output and their traffic to mcpflow, and ends them. Only the programs ever run project code.
"""
