-- The server's time. This is a script, and is given a key, so that a Cluster asks the node that holds our data.
return redis.call('TIME')
