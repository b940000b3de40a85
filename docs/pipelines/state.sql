-- A table for one environment's Pulumi state, with a role that writes it and one that only reads it:
--   psql --dbname pulumi --set name=dev --file state.sql
-- Then give each role a password, with \password dev_writer. The columns are the ones that Pulumi would create.
\set ON_ERROR_STOP on
\set table :name _state
\set writer :name _writer
\set reader :name _reader

BEGIN;
CREATE TABLE :"table" (key text PRIMARY KEY, data json NOT NULL, updated_at timestamptz NOT NULL DEFAULT now());
CREATE INDEX ON :"table" (key text_pattern_ops);
CREATE ROLE :"writer" LOGIN;
CREATE ROLE :"reader" LOGIN;
GRANT SELECT, INSERT, UPDATE, DELETE ON :"table" TO :"writer";
GRANT SELECT ON :"table" TO :"reader";
COMMIT;
