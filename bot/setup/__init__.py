"""What every command starts from: settings, the agents file and the store."""
