"""Runs in Redis: journals, queues, leases, due times and the audit trail."""
