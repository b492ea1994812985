-- Whatever comes from a user is bytea, because text takes neither a zero byte
-- nor invalid UTF-8. Times are microseconds since 1970, by the writer's clock.
CREATE TABLE events (
    run     bigint NOT NULL,
    time    bigint NOT NULL,
    crc     bigint NOT NULL,
    seq     integer NOT NULL,
    attempt integer NOT NULL,
    kind    text NOT NULL,
    op      text NOT NULL,
    key     bytea NOT NULL,
    data    bytea,
    PRIMARY KEY (run, seq)
);

CREATE TABLE blobs (
    run  bigint NOT NULL,
    hash bytea NOT NULL,
    data bytea NOT NULL,
    PRIMARY KEY (run, hash)
);

-- Indexes over the journal. Only a run's owner cannot be rebuilt from it.
CREATE TABLE runs (
    id       bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    created  bigint NOT NULL,
    requests integer NOT NULL DEFAULT 0,
    posted   integer NOT NULL DEFAULT 0, -- the seq of its last answer or cancellation
    name     bytea NOT NULL UNIQUE,
    workflow bytea NOT NULL,
    project  bytea NOT NULL,
    status   bytea NOT NULL,
    summary  bytea NOT NULL,
    owner    text NOT NULL DEFAULT ''
);
CREATE INDEX runs_by_time ON runs (created, id);
CREATE INDEX runs_by_status ON runs (status, created, id);
CREATE INDEX runs_by_workflow ON runs (workflow, created, id);
CREATE INDEX runs_by_project ON runs (project, created, id);
CREATE INDEX runs_asking ON runs (created, id) WHERE requests > 0;

CREATE TABLE requests (
    id       bytea NOT NULL,
    run      bigint NOT NULL,
    answered boolean NOT NULL,
    PRIMARY KEY (id, run)
);
CREATE INDEX requests_by_run ON requests (run);

-- A process lives until its lease expires, by the database's clock.
CREATE TABLE leases (
    process text PRIMARY KEY,
    expires timestamptz NOT NULL
);

-- The last commit of each process. It settles one whose reply was lost.
CREATE TABLE receipts (
    process text PRIMARY KEY,
    serial  bigint NOT NULL,
    issued  timestamptz NOT NULL DEFAULT now()
);
