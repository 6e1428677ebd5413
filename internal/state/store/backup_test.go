package store

import (
	"bytes"
	"strings"
	"testing"
	"time"
)

func exported(t *testing.T, s Store, skip ...string) []byte {
	t.Helper()
	var out bytes.Buffer
	_, err := Export(t.Context(), s, &out, skip...)
	ok(t, err)
	return out.Bytes()
}

func imported(t *testing.T, s Store, data []byte, overwrite bool) Imported {
	t.Helper()
	backup, err := ParseBackup(data)
	ok(t, err)
	counts, err := backup.Import(t.Context(), s, overwrite)
	ok(t, err)
	return counts
}

func TestABackupKeepsEveryByteAndExpiry(t *testing.T) {
	records := []Record{
		{Key: "binary", Value: []byte{0xff, 0}},
		{Key: "empty", Value: []byte{}},
		{Key: "escapes", Value: []byte(`{"format":1,"data":"<\u003c 生产 ` + "\u2028" + `"}`), Expires: time.Now().Add(time.Hour).Truncate(time.Millisecond)},
		{Key: "null", Value: []byte(`null`)},
		{Key: "spaced", Value: []byte(`{ "a": 1 }`)},
	}
	from, to := NewMemory(), NewMemory()
	for _, bucket := range []string{"one", "two", "skipped"} {
		for _, r := range records {
			ok(t, from.Put(t.Context(), bucket, r.Key, r.Value, r.Expires))
		}
	}
	imported(t, to, exported(t, from, "skipped"), false)
	wantList(t, to, "one", records...)
	wantList(t, to, "two", records...)
	wantList(t, to, "skipped")
}

func TestImportKeepsWhatTheStoreHoldsUnlessTold(t *testing.T) {
	data := []byte(`{"k8sdiagState":1,"records":[{"bucket":"b","key":"both","value":1},{"bucket":"b","key":"new","value":2},
		{"bucket":"b","key":"own","value":3,"expires":"2001-01-01T00:00:00Z"}]}`)
	s := NewMemory()
	ok(t, s.Put(t.Context(), "b", "both", []byte("mine"), never))
	ok(t, s.Put(t.Context(), "b", "own", []byte("mine"), never))

	if got, want := imported(t, s, data, false), (Imported{Written: 1, Kept: 1, Expired: 1}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	wantValue(t, s, "b", "both", "mine")
	imported(t, s, data, true)
	wantValue(t, s, "b", "both", "1")
	wantValue(t, s, "b", "own", "mine")
}

func TestABadBackupIsRefusedWithItsCause(t *testing.T) {
	const good = `{"bucket":"b","key":"k","value":1}`
	with := func(record string) string { return `{"k8sdiagState":1,"records":[` + good + "," + record + `]}` }
	for data, cause := range map[string]string{
		``:                                   "not a whole backup",
		`{"k8sdiagState":1,"records":[`:      "not a whole backup",
		`{"kind":"List","items":[]}`:         "lacks k8sdiagState",
		`{"k8sdiagState":2,"records":"new"}`: "newer k8sdiag",
		with(good):                           "entry 2: record \"k\" in \"b\": it comes twice",
		with(`{"bucket":"b","key":"x"}`):     "either value or bytes",
		with(`{"key":"x","value":1}`):        "needs a bucket",
		with(`{"bucket":"b","key":"x","value":{"format":9,"data":1}}`): "newer k8sdiag",
	} {
		if _, err := ParseBackup([]byte(data)); err == nil || !strings.Contains(err.Error(), cause) {
			t.Errorf("%s: got %v, want %q", data, err, cause)
		}
	}
}

// Whatever is accepted can be imported whole.
func FuzzParseBackup(f *testing.F) {
	f.Add([]byte(`{"k8sdiagState":1,"records":[{"bucket":"b","key":"k","value":{"format":1,"data":1}},{"bucket":"b","key":"l","bytes":"AA=="}]}`))
	f.Fuzz(func(t *testing.T, data []byte) {
		backup, err := ParseBackup(data)
		if err != nil {
			return
		}
		counts, err := backup.Import(t.Context(), NewMemory(), false)
		if err != nil || counts.Written+counts.Expired != len(backup.writes) {
			t.Errorf("of %d records: %+v, %v", len(backup.writes), counts, err)
		}
	})
}
