package e2e

import (
	"errors"
	"fmt"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
	"github.com/rowsync/terraform-provider-rowsync/internal/e2e/rig"
	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
	"github.com/rowsync/terraform-provider-rowsync/internal/testenv"
)

func TestTargetMadeFromADump(t *testing.T) {
	t.Parallel()
	source, target := testdb.Postgres(t), testdb.Postgres(t)
	source.Script(t, `
		CREATE TABLE item (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, edits int NOT NULL DEFAULT 0);
		CREATE TABLE audit (id serial PRIMARY KEY, operation text);
		CREATE TABLE part (id int PRIMARY KEY, item int REFERENCES item ON DELETE CASCADE);
		CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$
			BEGIN INSERT INTO public.audit (operation) VALUES (TG_OP); NEW.edits = NEW.edits + 1; RETURN NEW; END $$;
		CREATE TRIGGER note BEFORE INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION note();
		INSERT INTO item (edits) SELECT 0 FROM generate_series(1, 20);
		INSERT INTO part SELECT id, id FROM item;`)
	schema, err := testenv.Output(source.Command("pg_dump", "--schema-only", "--no-owner"))
	testenv.Must(t, err)
	target.Script(t, schema)

	runtime := rig.Serve(t)
	runtime.Replicate(t, source, target)
	testdb.Equal(t, source, target)
	source.Script(t, "INSERT INTO item DEFAULT VALUES; UPDATE item SET edits = edits WHERE id < 9; DELETE FROM item WHERE id = 3;")
	converge(t, runtime, source, target)
	// The trigger still fires for the target's own writers.
	expectValue(t, target, "UPDATE item SET edits = 10 WHERE id = 1 RETURNING edits", "11")
}

func TestExistingTarget(t *testing.T) {
	t.Parallel()
	for choice, want := range map[api.ExistingTarget]string{
		api.ExistingFail:     "9|old|kept",
		api.ExistingTruncate: "1|loaded|kept\n2|streamed|kept",
		api.ExistingRecreate: "1|loaded\n2|streamed",
		api.ExistingAppend:   "1|loaded|kept\n2|streamed|kept\n9|old|kept",
	} {
		for _, kind := range []testdb.Kind{testdb.KindPostgres, testdb.KindMySQL} {
			t.Run(string(choice)+"/"+string(kind), func(t *testing.T) {
				t.Parallel()
				source, target := testdb.New(t, kind), testdb.New(t, kind)
				source.Exec(t, "CREATE TABLE item (id int PRIMARY KEY, v text); INSERT INTO item VALUES (1, 'loaded')")
				target.Exec(t, `CREATE TABLE item (id int PRIMARY KEY, v text, own varchar(9) DEFAULT 'kept');
					INSERT INTO item (id, v) VALUES (9, 'old')`)
				runtime := rig.Serve(t)
				err := runtime.Put(rig.Flow{Source: source, Target: target, Task: api.Task{ExistingTarget: choice}})
				if choice == api.ExistingFail {
					if problem, ok := errors.AsType[*api.Problem](err); !ok || problem.Code != api.CodeTargetRows {
						t.Fatalf("got %v, want %s", err, api.CodeTargetRows)
					}
				} else {
					testenv.Must(t, err)
					runtime.Wait(t, rig.TaskName)
					source.Exec(t, "INSERT INTO item VALUES (2, 'streamed')")
					runtime.Wait(t, rig.TaskName)
				}
				expectValue(t, target, "SELECT * FROM item ORDER BY id", want)
			})
		}
	}
}

func TestANarrowedTargetColumnRoundsNothing(t *testing.T) {
	onBoth(t, func(s *scene) {
		timestamp := s.pick("timestamp", "datetime")
		retype := func(column, to string) {
			s.Target.Exec(s, fmt.Sprintf(s.pick("ALTER TABLE item ALTER %s TYPE %s", "ALTER TABLE item MODIFY %s %s"), column, to))
		}
		s.write("CREATE TABLE item (id int PRIMARY KEY, amount decimal(10,4), seen "+timestamp+"(6), name varchar(9))",
			"INSERT INTO item VALUES (1, 1, '2027-01-01', 'a')")
		s.apply()
		retype("name", "varchar(20)")
		s.write("UPDATE item SET name = 'wider'")
		s.equal()

		for i, c := range []struct{ column, was, now, value string }{
			{"amount", "decimal(10,4)", "decimal(10,2)", "1.2345"},
			{"seen", timestamp + "(6)", timestamp + "(0)", "'2027-01-01 09:00:00.654321'"},
			{"name", "varchar(20)", "varchar(5)", "'abc      '"},
		} {
			// A session that has written the table before must notice too.
			s.write("UPDATE item SET amount = amount + 1 WHERE id = 1")
			s.wait()
			retype(c.column, c.now)
			s.write(fmt.Sprintf("INSERT INTO item (id, %s) VALUES (%d, %s)", c.column, 2+i, c.value))
			s.fails(`"`+c.column+`" was changed`, "reload")
			s.holds(fmt.Sprint("SELECT count(*) FROM item WHERE id = ", 2+i), "0")
			retype(c.column, c.was)
			s.resume()
			s.equal()
		}
	})
}
