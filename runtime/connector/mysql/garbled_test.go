package mysql_test

import (
	"slices"
	"testing"

	"github.com/rowsync/terraform-provider-rowsync/internal/testdb"
)

func TestWhatTheCatalogGarblesIsCopied(t *testing.T) {
	onBoth(t, func(t *testing.T, kind testdb.Kind) {
		source, target := open(t, testdb.New(t, kind)), open(t, testdb.New(t, kind))
		source.run(`CREATE TABLE t (id int PRIMARY KEY, e enum('a😀', '', '😎', '?') COLLATE utf8mb4_bin NOT NULL DEFAULT '😎',
			s set('why?', 'x😀') DEFAULT 'x😀', v varchar(9) NOT NULL DEFAULT 'h''😀', w varchar(9) CHARSET utf16 DEFAULT '😀',
			plain varchar(9) CHARSET latin1 DEFAULT 'é?', b varbinary(4) NOT NULL DEFAULT 0xff00fe, c binary(3) DEFAULT 0x610062,
			z varbinary(2) DEFAULT 0x0001, none varbinary(2) DEFAULT '', body text DEFAULT ('😀?'), data blob DEFAULT (0xff00),
			note text DEFAULT ('é) \\ '),
			x varchar(9) DEFAULT (concat('😀', 'a')), y varchar(9) DEFAULT (concat('😎', 'a')), q varchar(9) DEFAULT ('a?'),
			g varchar(20) AS (concat(v, '😎')) STORED, CONSTRAINT ck CHECK (hex(v) <> hex('😎')))`)
		wish := source.table("t")
		made := target.create(*wish)
		if labels := made.Columns[1].Type.Labels; !slices.Equal(labels, []string{"a😀", "", "😎", "?"}) {
			t.Errorf("the labels are %q", labels)
		}
		for _, s := range []*site{source, target} {
			s.run("INSERT INTO t (id) VALUES (1); INSERT INTO t (id, e, v) VALUES (2, 1, '????')")
		}
		testdb.Equal(t, source.DB, target.DB)

		// An account that cannot ask for the labels still reads the right values.
		source.Admin(t, "REVOKE CREATE TEMPORARY TABLES ON "+source.Name+".* FROM "+source.User)
		limited := open(t, source.DB)
		if rows := limited.rows(limited.table("t")); rows[0][1].Text != "😎" || rows[1][1].Text != "a😀" {
			t.Errorf("the rows are %v", rows)
		}
	})
}
