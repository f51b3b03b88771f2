package pgtest

import (
	"testing"

	"github.com/jackc/pgx/v5"
)

// EachCell calls visit with every value that is not null in the tables of the schema tine. A bytea is
// given as it is, and any other value as its text.
func EachCell(tb testing.TB, databaseURL string, visit func(table, column string, value []byte)) {
	tb.Helper()
	ctx := tb.Context()
	conn, err := pgx.Connect(ctx, databaseURL)
	if err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
	defer conn.Close(ctx)
	// A table may be dropped between the listing and its read. It then has no values.
	const dropped = `
		CREATE FUNCTION pg_temp.cells(_query text) RETURNS SETOF bytea LANGUAGE plpgsql AS $$
		BEGIN RETURN QUERY EXECUTE _query; EXCEPTION WHEN undefined_table THEN END $$`
	if _, err := conn.Exec(ctx, dropped); err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
	rows, _ := conn.Query(ctx, `
		SELECT table_name::text, column_name::text, cell
		FROM information_schema.columns JOIN pg_tables ON (schemaname, tablename) = (table_schema, table_name), pg_temp.cells(format(
			'SELECT ' || CASE data_type WHEN 'bytea' THEN '%I' ELSE 'convert_to(%I::text, ''UTF8'')' END || ' FROM tine.%I', column_name, table_name)) cell
		WHERE table_schema = 'tine' AND cell IS NOT NULL`)
	var table, column string
	var value []byte
	if _, err := pgx.ForEachRow(rows, []any{&table, &column, &value}, func() error { visit(table, column, value); return nil }); err != nil {
		tb.Fatalf("pgtest: %v", err)
	}
}
