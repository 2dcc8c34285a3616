"""One running bot: its wiring, worker, jobs, servers and signals."""
