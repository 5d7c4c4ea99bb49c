// Arguments and results in Go's registers.
package main

import "errors"

var missing = errors.New("missing")

//go:noinline
func stretch(factor float64, times int) float64 { return factor * float64(times) }

//go:noinline
func double(number int32) int32 { return 2 * number }

//go:noinline
func find(id int, key string) (value int, err error) {
	if len(key) > id {
		return 7, missing
	}
	return id, nil
}

//go:noinline
func check(id int) error {
	_, err := find(id, "long")
	return err
}

//go:noinline
func second(_ int, value int) int { return value }

func main() {
	println(second(11, 12))
	println(stretch(1.5, 3), double(-4), check(2) != nil)
}
