package model

import (
	"strings"
	"testing"
)

func TestAQuantityHasABoundedNumberOfDigits(t *testing.T) {
	for text, want := range map[string]string{
		"1Ei": "1Ei", "2E": "2E", "1e3": "1e3", "1e-1000": "1e-9", "250m": "250m",
		"1e-100000000": "", "1E+100000000": "", "0e99999999": "", "1e4294967296": "", "0." + strings.Repeat("1", 5000): "",
	} {
		if q, err := ParseQuantity(text); (err != nil) != (want == "") || err == nil && q.String() != want {
			t.Errorf("%.20s gives %v, %v; want %q", text, &q, err, want)
		}
	}
}
