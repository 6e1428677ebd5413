package words

import (
	"testing"
	"time"
)

func TestWording(t *testing.T) {
	for _, c := range [][2]string{
		{Duration(-time.Second), "0s"},
		{Duration(330 * time.Second), "5m30s"},
		{Duration(754 * time.Second), "12m"},
		{Duration(2 * time.Hour), "2h"},
		{Duration(76 * time.Hour), "3d4h"},
		{Count(1, "pod"), "1 pod"},
		{Count(0, "pod"), "0 pods"},
		{List(nil, 3), ""},
		{List([]string{"a", "b", "c"}, 3), "a, b and c"},
		{List([]string{"a", "b", "c"}, 1), "a and 2 more"},
		{Clip("生产集群", 4), "生产集群"},
		{Clip("生产集群", 3), "生产…"},
		{Inert("a\x1b[2J\nb\u202e"), "a\ufffd[2J b\ufffd"},
	} {
		if c[0] != c[1] {
			t.Errorf("got %q, want %q", c[0], c[1])
		}
	}
}
