-- The jobs that a node cannot commit, and why, as a JSON array. They are kept with its heartbeat, which is still written
-- while a lock, a full disk or a missing standby stops the commits, and which ends with the node.
ALTER TABLE tine.nodes ADD stalls jsonb;
