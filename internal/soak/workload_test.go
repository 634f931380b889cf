package soak

import (
	"context"
	"database/sql"
	"encoding/hex"
	"fmt"
	"math/rand/v2"
	"strings"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// keys is the range of the keys that are written again and again.
const keys = 300

// schema returns the tables with their first rows. Nothing overwrites a row of journal, so one that is lost stays
// lost, and a change that is applied twice shows in tally, or in the sums of a two-way task.
func schema(engine api.Engine, twoWay bool) string {
	long := map[api.Engine]string{api.Postgres: "text", api.MySQL: "longtext"}[engine]
	script := `
		CREATE TABLE parent (id int PRIMARY KEY, code int UNIQUE, n bigint, ts bigint);
		CREATE TABLE child (id int PRIMARY KEY, parent_id int, n bigint, ts bigint,
			FOREIGN KEY (parent_id) REFERENCES parent (id) ON DELETE CASCADE ON UPDATE CASCADE);
		CREATE TABLE doc (id int PRIMARY KEY, body ` + long + `, n bigint, ts bigint);
		CREATE TABLE account (id int PRIMARY KEY, n bigint, ts bigint);
		CREATE TABLE shifting (id int PRIMARY KEY, n bigint, ts bigint);
		CREATE TABLE journal (id bigint PRIMARY KEY, n bigint, ts bigint);
		INSERT INTO parent VALUES ` + rows(keys, "(%[1]d, %[1]d, 0, 0)") + `;
		INSERT INTO child VALUES ` + rows(keys, "(%[1]d, %[1]d, 0, 0)") + `;
		INSERT INTO doc VALUES ` + rows(keys/10, "(%d, 'first', 0, 0)") + `;
		INSERT INTO account VALUES ` + rows(keys, "(%d, 0, 0)") + `;
		INSERT INTO shifting VALUES ` + rows(keys, "(%d, 0, 0)") + `;
		INSERT INTO journal VALUES ` + rows(3000, "(%d, 0, 0)")
	if !twoWay {
		script += "; CREATE TABLE tally (a int, b varchar(10)); INSERT INTO tally VALUES (1, 'x'), (1, 'x'), (2, NULL)"
	}
	return script
}

func rows(n int, format string) string {
	all := make([]string, n)
	for i := range all {
		all[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(all, ", ")
}

// writer makes a sequence of transactions that its seed decides. Which of them commit is up to races and faults.
type writer struct {
	*rand.Rand
	engine api.Engine
	twoWay bool
	// remote is set on the target of a two-way task. It keeps off the unique column, as a clash there is a stop.
	remote bool
	// alters is set on the one writer that changes the schema.
	alters bool
	// serial gives keys and names that no other writer has.
	serial int64
	added  int
}

func (w *writer) key() int { return w.IntN(keys) }

func (w *writer) unique() int64 {
	w.serial++
	return w.serial
}

// sql returns statements with @ts as the time, and @a and @b as two keys.
func (w *writer) sql(statements ...string) []string {
	a := w.key()
	fill := strings.NewReplacer("@a", fmt.Sprint(a), "@b", fmt.Sprint((a+1+w.IntN(keys-1))%keys), "@ts", fmt.Sprint(time.Now().UnixMicro()))
	for i := range statements {
		statements[i] = fill.Replace(statements[i])
	}
	return statements
}

func (w *writer) transaction() []string {
	kinds := []func() []string{w.transfer, w.transfer, w.document, w.document, w.savepoint}
	if !w.remote {
		kinds = append(kinds, w.moveKey, w.swap, w.family, w.family, w.shift)
	}
	if !w.twoWay {
		kinds = append(kinds, w.duplicates, w.duplicates)
	}
	switch roll := w.IntN(400); {
	case roll == 0:
		return w.long()
	case roll < 5 && w.alters:
		return w.alter()
	}
	var all []string
	for range 1 + w.IntN(3) {
		all = append(all, kinds[w.IntN(len(kinds))]()...)
	}
	return append(all, w.entry())
}

func (w *writer) entry() string {
	return fmt.Sprintf("INSERT INTO journal VALUES (%d, 0, 0)", w.unique())
}

// transfer keeps the sum of the accounts at zero.
func (w *writer) transfer() []string {
	amount := fmt.Sprint(1 + w.IntN(100))
	return w.sql("UPDATE account SET n = n - "+amount+", ts = @ts WHERE id = @a", "UPDATE account SET n = n + "+amount+", ts = @ts WHERE id = @b")
}

// document writes large values, and changes rows and keys around them.
func (w *writer) document() []string {
	body := make([]byte, 1<<w.IntN(17))
	for i := range body {
		body[i] = byte(w.Uint32())
	}
	text := "'" + hex.EncodeToString(body) + "'"
	return w.sql([]string{
		"INSERT INTO doc VALUES (@a % 60, " + text + ", 0, @ts)",
		"UPDATE doc SET body = " + text + ", ts = @ts WHERE id = @a % 60",
		"UPDATE doc SET n = n + 1, ts = @ts WHERE id = @a % 60",
		"UPDATE doc SET id = @b % 60, ts = @ts WHERE id = @a % 60",
		"DELETE FROM doc WHERE id = @a % 120",
	}[w.IntN(5)])
}

func (w *writer) savepoint() []string {
	return append(append([]string{"SAVEPOINT s"}, w.sql("UPDATE account SET n = n + 1000 WHERE id = @a", w.entry(), "ROLLBACK TO SAVEPOINT s")...), w.entry())
}

// moveKey exchanges two keys by way of a third, or moves one away.
func (w *writer) moveKey() []string {
	if w.IntN(3) == 0 {
		return w.sql("DELETE FROM parent WHERE id = @b", "UPDATE parent SET id = @b, ts = @ts WHERE id = @a")
	}
	return w.sql("UPDATE parent SET id = -1 - @a, ts = @ts WHERE id = @a", "UPDATE parent SET id = @a, ts = @ts + 1 WHERE id = @b",
		"UPDATE parent SET id = @b, ts = @ts + 2 WHERE id = -1 - @a")
}

func (w *writer) swap() []string {
	return w.sql("UPDATE parent SET code = -1 - @a, ts = @ts WHERE code = @a", "UPDATE parent SET code = @a, ts = @ts + 1 WHERE code = @b",
		"UPDATE parent SET code = @b, ts = @ts + 2 WHERE code = -1 - @a")
}

func (w *writer) family() []string {
	return w.sql("DELETE FROM parent WHERE id = @a OR code = @b", "INSERT INTO parent VALUES (@a, @b, 0, @ts)",
		"DELETE FROM child WHERE id = @b", "INSERT INTO child VALUES (@b, @a, 0, @ts)")
}

func (w *writer) shift() []string {
	return w.sql("DELETE FROM shifting WHERE id = @a", "INSERT INTO shifting (id, n, ts) VALUES (@a, @b, @ts)",
		"UPDATE shifting SET n = n + 1, ts = @ts WHERE id = @b")
}

// duplicates adds equal rows to a table without a key, and changes just one of them.
func (w *writer) duplicates() []string {
	one := "a = @a % 5 LIMIT 1"
	if w.engine == api.Postgres {
		one = "ctid = (SELECT ctid FROM tally WHERE " + one + ")"
	}
	return w.sql([]string{
		"INSERT INTO tally VALUES (@a % 5, 'x'), (@a % 5, 'x'), (@b % 5, NULL)",
		"UPDATE tally SET a = @b % 5, b = 'y' WHERE " + one,
		"DELETE FROM tally WHERE " + one,
	}[w.IntN(3)])
}

// long has more changes than one batch, and stays open while others commit.
func (w *writer) long() []string {
	first := w.serial + 1
	w.serial += 18_000
	return []string{
		fmt.Sprintf("INSERT INTO journal SELECT %d + a.id * 60 + b.id, 0, 0 FROM account a, account b WHERE b.id < 60", first),
		pause,
		fmt.Sprintf("DELETE FROM journal WHERE id BETWEEN %d AND %d", first+10, w.serial),
	}
}

// alter makes only those changes that the task is to follow.
func (w *writer) alter() []string {
	column := fmt.Sprint("c", w.added)
	changes := []string{fmt.Sprintf("ALTER TABLE shifting ADD c%d varchar(10) DEFAULT 'd%d'", w.added+1, w.key()), map[api.Engine]string{
		api.Postgres: "ALTER TABLE shifting ALTER " + column + " TYPE varchar(30)",
		api.MySQL:    "ALTER TABLE shifting MODIFY " + column + " varchar(30)",
	}[w.engine]}
	if !w.twoWay {
		table := fmt.Sprint("extra", w.unique())
		changes = append(changes, "ALTER TABLE shifting RENAME COLUMN "+column+" TO r"+column, "ALTER TABLE shifting DROP COLUMN "+column,
			"TRUNCATE TABLE shifting", "CREATE TABLE "+table+" (id int PRIMARY KEY); INSERT INTO "+table+" VALUES (1)")
	}
	pick := w.IntN(len(changes))
	if pick == 0 {
		w.added++
	}
	return strings.Split(changes[pick], "; ")
}

// pause is a statement that stands for a wait.
const pause = "pause"

func commit(ctx context.Context, db *sql.DB, statements []string) error {
	tx, err := db.BeginTx(ctx, nil)
	if err != nil {
		return err
	}
	defer func() { _ = tx.Rollback() }()
	for _, statement := range statements {
		if statement == pause {
			time.Sleep(500 * time.Millisecond)
		} else if _, err := tx.ExecContext(ctx, statement); err != nil {
			return err
		}
	}
	return tx.Commit()
}
