-- The journal. An event's id is its run's id shifted left by 32 bits, plus its
-- seq: a run's events lie together in one b-tree, and need no second index.
CREATE TABLE events (
    id      INTEGER PRIMARY KEY,
    time    INTEGER NOT NULL, -- microseconds since 1970
    kind    TEXT NOT NULL,
    op      TEXT NOT NULL,
    key     TEXT NOT NULL,
    attempt INTEGER NOT NULL,
    data    BLOB,
    crc     INTEGER NOT NULL
);

CREATE TABLE blobs (
    run  INTEGER NOT NULL,
    hash TEXT NOT NULL,
    data BLOB NOT NULL,
    UNIQUE (run, hash)
);

-- Indexes over the journal. Only a run's owner cannot be rebuilt from it.
CREATE TABLE runs (
    id       INTEGER PRIMARY KEY,
    name     TEXT NOT NULL UNIQUE,
    workflow TEXT NOT NULL,
    project  TEXT NOT NULL,
    created  INTEGER NOT NULL,
    status   TEXT NOT NULL,
    requests INTEGER NOT NULL DEFAULT 0,
    posted   INTEGER NOT NULL DEFAULT 0, -- the seq of its last answer or cancellation
    summary  BLOB NOT NULL,
    owner    TEXT NOT NULL
);
-- Runs are listed by their time of creation, so each index ends in it.
CREATE INDEX runs_by_time ON runs (created);
CREATE INDEX runs_by_status ON runs (status, created);
CREATE INDEX runs_by_workflow ON runs (workflow, created);
CREATE INDEX runs_by_project ON runs (project, created);
CREATE INDEX runs_asking ON runs (created) WHERE requests > 0;

CREATE TABLE requests (
    id       TEXT NOT NULL,
    run      INTEGER NOT NULL,
    answered INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (id, run)
) WITHOUT ROWID;
CREATE INDEX requests_by_run ON requests (run);
