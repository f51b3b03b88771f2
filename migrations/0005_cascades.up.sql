-- The user's objects that a deletion with cascade=true has allowed to be dropped with the job's tables, each as its type
-- and qualified name. Any other object keeps what it depends on from being dropped.
ALTER TABLE tine.deleted_jobs ADD cascades_to text[] NOT NULL DEFAULT '{}';
