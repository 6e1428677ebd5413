package textfile

import (
	"io"
	"strings"
	"testing"
	"testing/iotest"
)

func TestTextIsReadAsUTF8WithoutAMark(t *testing.T) {
	for name, tc := range map[string]struct{ saved, want string }{
		"UTF-8":             {"a: 上\r\n", "a: 上\r\n"},
		"UTF-8 with a mark": {"\ufeffa: 上", "a: 上"},
		"UTF-16 LE":         {"\xff\xfea\x00\x0a\x4e", "a上"},
		"UTF-16 BE":         {"\xfe\xff\x00a\x4e\x0a", "a上"},
		"shorter than one":  {"a", "a"},
		"gzip is untouched": {"\x1f\x8b\x08\xff", "\x1f\x8b\x08\xff"},
	} {
		got, err := io.ReadAll(NewReader(iotest.OneByteReader(strings.NewReader(tc.saved))))
		if err != nil || string(got) != tc.want {
			t.Errorf("%s: got %q, %v; want %q", name, got, err, tc.want)
		}
	}
}
