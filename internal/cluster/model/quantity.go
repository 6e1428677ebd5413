package model

import (
	"errors"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"
)

// maxQuantityDigits bounds a quantity's length and its exponent. Kubernetes' parser
// and arithmetic write out every digit, which for 1e-100000000 takes minutes.
const maxQuantityDigits = 1000

var errHugeQuantity = errors.New("a quantity may have " + strconv.Itoa(maxQuantityDigits) + " digits at most, with its exponent written out")

// ParseQuantity is resource.ParseQuantity for text from outside.
func ParseQuantity(text string) (resource.Quantity, error) {
	if len(text) > maxQuantityDigits {
		return resource.Quantity{}, errHugeQuantity
	}
	if at := strings.LastIndexAny(text, "eE"); at >= 0 {
		if exponent, _ := strconv.ParseInt(text[at+1:], 10, 64); exponent < -maxQuantityDigits || exponent > maxQuantityDigits {
			return resource.Quantity{}, errHugeQuantity
		}
	}
	return resource.ParseQuantity(text)
}

// unmarshalQuantity reads what Quantity.UnmarshalJSON does, with the bounds of ParseQuantity.
func unmarshalQuantity(value []byte, q *resource.Quantity) (err error) {
	if string(value) == "null" {
		*q = resource.Quantity{}
		return nil
	}
	*q, err = ParseQuantity(strings.TrimSpace(strings.Trim(string(value), `"`)))
	return err
}
