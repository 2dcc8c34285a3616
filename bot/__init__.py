"""The process: settings, command line, wiring, worker, delivery to Slack and scheduled jobs."""
