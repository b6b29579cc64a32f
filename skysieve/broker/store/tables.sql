CREATE TABLE meta (name TEXT PRIMARY KEY, value TEXT NOT NULL);
CREATE TABLE counters (name TEXT PRIMARY KEY, value INTEGER NOT NULL);

-- Every Avro value below names the schema that it was written with.
CREATE TABLE schemas (id INTEGER PRIMARY KEY, json TEXT NOT NULL UNIQUE);

CREATE TABLE objects (
    id INTEGER PRIMARY KEY,
    survey TEXT NOT NULL,
    object_id TEXT NOT NULL,
    revision INTEGER NOT NULL,
    route INTEGER NOT NULL,
    decision_id INTEGER NOT NULL,
    latest_id INTEGER NOT NULL,
    stamps_id INTEGER NOT NULL,
    class_topic INTEGER NOT NULL,
    spectral_class INTEGER NOT NULL,
    spectral_mjd REAL NOT NULL,
    protected INTEGER NOT NULL,
    repeated INTEGER NOT NULL,
    newest_mjd REAL NOT NULL,
    due_mjd REAL,
    entered_mjd REAL NOT NULL,
    nights INTEGER NOT NULL,
    night_rank REAL NOT NULL,
    earlier_ranks REAL NOT NULL,
    max_rank REAL NOT NULL,
    max_real REAL NOT NULL,
    schema_id INTEGER NOT NULL,
    curve BLOB NOT NULL
);
CREATE UNIQUE INDEX objects_by_name ON objects (survey, object_id);
CREATE INDEX objects_due ON objects (survey, due_mjd) WHERE due_mjd IS NOT NULL;
CREATE INDEX objects_in_garbage ON objects (decision_id) WHERE route = 6;

-- An object's decisions are a chain, since an index by object would cost a page write for every alert.
CREATE TABLE decisions (
    id INTEGER PRIMARY KEY,
    previous_id INTEGER NOT NULL,
    survey TEXT NOT NULL,
    alert_id INTEGER,
    schema_id INTEGER NOT NULL,
    record BLOB NOT NULL
);
CREATE UNIQUE INDEX decisions_by_alert ON decisions (survey, alert_id) WHERE alert_id IS NOT NULL;

-- The id is that of the decision whose alert brought them.
CREATE TABLE stamps (id INTEGER PRIMARY KEY, images BLOB NOT NULL);
CREATE TABLE expiring_stamps (id INTEGER PRIMARY KEY, size_bytes INTEGER NOT NULL);

CREATE TABLE dead_letters (
    id INTEGER PRIMARY KEY,
    survey TEXT NOT NULL,
    origin TEXT NOT NULL,
    cause TEXT NOT NULL,
    payload BLOB NOT NULL
);

CREATE TABLE offsets (
    survey TEXT NOT NULL,
    topic TEXT NOT NULL,
    partition INTEGER NOT NULL,
    next_offset INTEGER NOT NULL,
    newest_mjd REAL NOT NULL,
    topic_id TEXT NOT NULL,
    PRIMARY KEY (survey, topic, partition)
);

-- The token is random, so that it is never reused, even by a store restored from a backup.
CREATE TABLE outbox (
    id INTEGER PRIMARY KEY,
    token TEXT NOT NULL,
    schema_id INTEGER NOT NULL,
    messages INTEGER NOT NULL,
    deliveries TEXT NOT NULL,
    envelopes BLOB NOT NULL
);
