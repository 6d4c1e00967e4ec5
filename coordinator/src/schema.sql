-- Every site that has connected and has not been revoked.
CREATE TABLE sites (name TEXT PRIMARY KEY) STRICT;

-- `digest` is the SHA-256 of the secret. `public_key` is that of whoever spent it.
CREATE TABLE invites (
    digest BLOB PRIMARY KEY, name TEXT NOT NULL, role INTEGER NOT NULL, expires INTEGER NOT NULL, public_key BLOB
) STRICT;

-- `digest` is the SHA-256 of a certificate or an API key. Whatever is not here is refused.
CREATE TABLE credentials (digest BLOB PRIMARY KEY, name TEXT NOT NULL, role INTEGER NOT NULL, expires INTEGER) STRICT;

-- `spec` and `roster` are JSON. `starts` counts the times that a coordinator began to run the job.
CREATE TABLE jobs (
    number INTEGER PRIMARY KEY AUTOINCREMENT, name TEXT NOT NULL, spec TEXT NOT NULL, min_sites INTEGER NOT NULL,
    state INTEGER NOT NULL, detail TEXT NOT NULL DEFAULT '', roster TEXT, starts INTEGER NOT NULL DEFAULT 0
) STRICT;

-- The file is models/NAME/VERSION.jam. `sites` lists those that took part, in JSON. `held_back` says why the version
-- was not promoted when it was trained.
CREATE TABLE models (
    name TEXT NOT NULL, version INTEGER NOT NULL, job INTEGER UNIQUE, sites TEXT NOT NULL, created INTEGER NOT NULL,
    row_count INTEGER NOT NULL, log_loss REAL, held_back TEXT, PRIMARY KEY (name, version)
) STRICT;

-- A name's last row is its serving version, and a rollback deletes that row.
CREATE TABLE promotions (position INTEGER PRIMARY KEY, name TEXT NOT NULL, version INTEGER NOT NULL) STRICT;

CREATE VIEW serving AS
    SELECT name, version FROM promotions WHERE position IN (SELECT max(position) FROM promotions GROUP BY name);
