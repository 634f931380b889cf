package api_test

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rowsync/terraform-provider-rowsync/internal/api"
)

// faults checks edits of a valid definition. Each case names the attributes at fault, or none.
func faults[T interface{ Validate() api.Findings }](t *testing.T, valid string, cases map[string]string) {
	t.Helper()
	cases[""] = ""
	for edit, want := range cases {
		var definition T
		for _, attributes := range []string{valid, edit} {
			if err := json.Unmarshal([]byte("{"+attributes+"}"), &definition); err != nil {
				t.Fatalf("%s: %v", edit, err)
			}
		}
		var got []string
		for _, f := range definition.Validate() {
			got = append(got, f.Attribute)
			if f.Remedy == "" || strings.Contains(f.Error(), "hunter2") {
				t.Errorf("%.200s: no remedy, or a secret, in %q", edit, f)
			}
		}
		if !slices.Equal(got, strings.Fields(want)) {
			t.Errorf("%.200s: want faults in %q, got %q: %v", edit, want, got, definition.Validate())
		}
	}
}

func TestValidateConnection(t *testing.T) {
	faults[api.Connection](t, `"name":"shop","engine":"postgres","host":"db","database":"my db","username":"ü"`, map[string]string{
		`"host":"::1"`: "",
		`"password_wo":"","password_secret":"shop"`:           "",
		`"name":"a/b","engine":"pg","port":0`:                 "name engine port",
		`"host":"postgres://u:hunter2@db/shop"`:               "host",
		`"host":"db:5432"`:                                    "host",
		`"username":"app\n"`:                                  "username",
		`"password_wo":"hunter2","password_secret":"shop"`:    "password_secret",
		`"password_secret":"../admin.token"`:                  "password_secret",
		`"tls":{"ca_pem":"ca.pem"}`:                           "tls.ca_pem",
		`"tls":{"client_key_pem_wo":"hunter2"}`:               "tls.client_key_pem_wo",
		`"tls":{"client_cert_pem":"PRIVATE KEY-----hunter2"}`: "tls.client_cert_pem",
	})
}

func TestValidateTableMapping(t *testing.T) {
	faults[api.TableMapping](t, `"name":"m","source_table":"a.b\"c"`, map[string]string{
		`"new_tables":"add","name_case":"preserve"`:                                              "",
		`"source_table":""`:                                                                      "include",
		`"include":["*"],"exclude":["x"]`:                                                        "include exclude",
		`"source_table":"","include":["[a"],"target_table":"t"`:                                  "include[0] target_table",
		`"columns":[]`:                                                                           "columns",
		`"columns":[{"name":"a"},{"name":"a"}]`:                                                  "columns[1].name",
		`"columns":[{"name":"a"},{"name":"b","alias":"a"}]`:                                      "columns[1].alias",
		`"columns":[{"name":"a"}],"exclude_columns":["b"]`:                                       "exclude_columns",
		`"exclude_columns":["id"],"key_columns":["id"]`:                                          "key_columns[0]",
		`"column_rules":[{"mask":"hash"},{"names":["a"]}]`:                                       "column_rules[0] column_rules[1]",
		`"filter":[{"column":"a","op":"eq"}]`:                                                    "filter[0].values",
		`"filter":[{"column":"a","op":"between","values":["1"]}]`:                                "filter[0].values",
		`"filter":[{"column":"a","op":"within_days","values":["a week"]}]`:                       "filter[0].values[0]",
		`"filter":[{"any":[{"column":"a","op":"is_null","values":["1"]}]}]`:                      "filter[0].any[0].values",
		`"filter":[{"any":[]}]`:                                                                  "filter[0].any",
		`"replicate_deletes":false,"incremental":{"cursor_column":"c","delete_lookback_days":3}`: "incremental.delete_lookback_days",
		`"key_columns":[` + strings.Repeat(`"a",`, api.MaxList) + `"a"]`:                         "key_columns",
	})
}

func TestValidateConflictRule(t *testing.T) {
	faults[api.ConflictRule](t, `"name":"r","tables":["*"],"delete_row_missing":{"resolution":"ignore"}`, map[string]string{
		`"delete_row_missing":null,"latest_wins":{"column":"at"}`:                        "",
		`"delete_row_missing":null,"latest_wins":{"column":"at","delta_columns":["at"]}`: "latest_wins.delta_columns[0]",
		`"delete_row_missing":null`:                                   "latest_wins",
		`"latest_wins":{"column":"at"}`:                               "delete_row_missing",
		`"delete_row_missing":{"resolution":"overwrite"}`:             "delete_row_missing.resolution",
		`"insert_row_exists":{"resolution":"use_delta"}`:              "insert_row_exists.resolution",
		`"update_row_missing":{"resolution":"use_max","column":"at"}`: "update_row_missing.resolution",
		`"update_row_exists":{"resolution":"use_max"}`:                "update_row_exists.column",
		`"update_row_exists":{"resolution":"ignore","column":"at"}`:   "update_row_exists.column",
		`"update_row_exists":{"resolution":"ignore","groups":[{"columns":["a"],"resolution":"use_delta"},
			{"columns":["a"],"resolution":"overwrite"}]}`: "update_row_exists.groups[1].columns[0]",
	})
}

func TestValidateTask(t *testing.T) {
	faults[api.Task](t, `"name":"t","source":"a","target":"b","table_mappings":["m@0123456789abcdef"]`, map[string]string{
		`"table_mappings":["m"]`: "table_mappings[0]",
		`"table_mappings":["m@0123456789abcdef","m@fedcba9876543210"]`: "table_mappings[1]",
		`"schedule":{},"post_run_sql":["analyze"]`:                     "schedule post_run_sql",
		`"mode":"nightly","schedule":{}`:                               "mode",
		`"mode":"full_load","bidirectional":true,"slot":"s"`:           "bidirectional slot",
		`"mode":"cdc","existing_target":"truncate"`:                    "existing_target",
		`"apply_workers":4`:                                            "",
		`"apply_workers":17`:                                           "apply_workers",
		`"apply_workers":2,"write_mode":"confirmed"`:                   "apply_workers",
		`"apply_workers":2,"mode":"full_load"`:                         "apply_workers",
		`"stop_on_errors":5`:                                           "stop_on_errors",
		`"stop_on_errors":5,"error_actions":{"23514":"reject"}`:        "",
		`"error_actions":{"23514":"skip"}`:                             `error_actions["23514"]`,
		`"max_retained_log":"1,5GB"`:                                   "max_retained_log",
		`"start_from":{"now":false}`:                                   "start_from",
		`"start_from":{"time":"2027-01-01 09:00","now":true}`:          "start_from.now start_from.time",
		`"start_from":{"position":"yesterday"}`:                        "start_from.position",
		`"bidirectional":true,"start_from":{"position":"0/1"}`:         "start_from.reverse_position",
	})
}

func TestParseTime(t *testing.T) {
	want := time.Date(2027, 1, 2, 9, 0, 0, 0, time.UTC)
	for _, text := range []string{
		"2027-01-02T09:00:00Z", "2027-01-02t09:00z\n", "2027-01-02 10:00:00+01", "2027-1-2 9:00 UTC", "2027/01/02 04:00 -0500",
		"2027-01-02 09:00:00.000 +00:00", "Sat, 02 Jan 2027 09:00:00 GMT", "January 2, 2027 9:00 am utc",
		"2027-01-02 10:00:00 +0100 CET", "2027-01-02 10:00 UTC+01:00",
	} {
		if got, err := api.ParseTime(text); err != nil || !got.Equal(want) {
			t.Errorf("%q: got %v, %v", text, got, err)
		}
	}
	for text, reason := range map[string]string{
		"2027-01-02 09:00": "ambiguous", "2027-01-02": "ambiguous", "2027-01-02 09:00 CST": "ambiguous",
		"01/02/2027 09:00Z": "not a time", "2027-02-30T09:00Z": "not a time", "": "not a time",
	} {
		if got, err := api.ParseTime(text); err == nil || !strings.Contains(err.Error(), reason) {
			t.Errorf("%q: want %q, got %v, %v", text, reason, got, err)
		}
	}
}

func TestParseSize(t *testing.T) {
	for text, want := range map[string]int64{"50GB": 50e9, " 512 mib\n": 512 << 20, "1.5 kB": 1500, "0": 0, "-1GB": 0, "9999EB": 0, "big": 0} {
		if got, err := api.ParseSize(text); got != want || (err == nil) != (want > 0) {
			t.Errorf("%q: got %d, %v", text, got, err)
		}
	}
}

func TestPositionEngines(t *testing.T) {
	const server = "3E11FA47-71CA-11E1-9E33-C80AA9429562"
	for position, want := range map[string]api.Engine{
		"0/16B3748\n": api.Postgres, "binlog.000042:157": api.MySQL, "0-1-7,1-2-9": api.MySQL,
		server + ":1-5:11,\n" + server + ":tag:3": api.MySQL,
		"10737419121": api.Oracle, "950/00002a.000001f3.0010@900": api.Oracle, "000000c1:00001d6f:0004": api.SQLServer,
	} {
		if got := api.PositionEngines(position); !slices.Equal(got, []api.Engine{want}) {
			t.Errorf("%q: got %v, want %s", position, got, want)
		}
	}
}
