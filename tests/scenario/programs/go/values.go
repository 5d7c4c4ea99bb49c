// Prints, as JSON, what each function was given or has returned.
package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"syscall"
)

type fields map[string]interface{}

func say(function string, values fields) {
	json.NewEncoder(os.Stdout).Encode(fields{"function": function, "values": values})
}

type Point struct {
	X    int8
	Y    float32
	Name string
}

type Large struct{ Words [20]int }

type Label string

type Codes []uint16

type failure struct{ code int }

func (f *failure) Error() string { return "failure" }

var (
	errMissing = errors.New("not found")
	Served     = 41
	kept       *int
)

func described(err error) interface{} {
	switch own := err.(type) {
	case nil:
		return nil
	case *failure:
		return fields{"type": fmt.Sprintf("%T", err)}
	case syscall.Errno:
		return fields{"type": fmt.Sprintf("%T", err), "value": uintptr(own)}
	}
	return fields{"type": fmt.Sprintf("%T", err), "message": err.Error()}
}

//go:noinline
func lookup(id int, key string) (int, error) {
	switch id {
	case 1:
		return 0, errMissing
	case 2:
		return -1, fmt.Errorf("key %s: %w", key, errMissing)
	case 3:
		return -2, &failure{id}
	case 4:
		return -3, syscall.ENOENT
	}
	return 2 * id, nil
}

//go:noinline
func mixed(small int8, real float64, point Point, pair [2]int16, label Label, codes Codes, yes bool,
	late int) (Point, [3]int, float32, string) {
	return Point{small, float32(real), string(label)}, [3]int{late, int(pair[1]), len(codes)},
		point.Y, point.Name
}

//go:noinline
func deferring(n int) (double int, err error) {
	defer func() { double *= 2 }()
	return n, errMissing
}

// It is inlined too, which changes how its DWARF lists the results.
func divide(a, b int) (int, int) { return a / b, a % b }

var divider = divide

//go:noinline
func anything(value interface{}) {}

//go:noinline
func named(m map[string]int) {}

//go:noinline
func numbered(m map[int]string) {}

//go:noinline
func nested(lists map[string][]string, large map[Label]Large, pointers map[int8]*Large) {}

//go:noinline
func compute(a, b int) int {
	total := a * b
	name := "abc"
	escaped := a + b
	kept = &escaped
	point := Point{1, 2.5, name}
	say("compute", fields{"a": a, "b": b, "total": total, "name": name, "escaped": escaped, "point": point}) // locals
	return total
}

func results() {
	for id := 0; id < 6; id++ {
		key := []string{"", "a\"b"}[id%2]
		value, err := lookup(id, key)
		say("lookup", fields{"id": id, "key": key, "value": value, "err": described(err)})
	}
	point := Point{-3, 0.25, "p"}
	a, b, c, d := mixed(-7, 1.5, point, [2]int16{5, -6}, "label", Codes{1, 2}, true, 99)
	say("mixed", fields{"small": -7, "real": 1.5, "point": point, "pair": []int{5, -6},
		"label": "label", "codes": Codes{1, 2}, "yes": true, "late": 99,
		"all": []interface{}{a, b, c, d}})
	double, err := deferring(4)
	say("deferring", fields{"double": double, "err": described(err)})
	quotient, rest := divide(len(os.Args), 1)
	quotient, rest = divider(17+rest, 5)
	say("divide", fields{"all": []int{quotient, rest}})
}

func interfaces() {
	anything(nil)
	say("anything", fields{"value": nil})
	for _, value := range []interface{}{true, -5, int8(-6), uint16(60000), float32(0.5), 2.25, "text", Label("x")} {
		anything(value)
		say("anything", fields{"value": fields{"type": fmt.Sprintf("%T", value), "value": value}})
	}
}

func maps() {
	show := func(m map[string]int) {
		named(m)
		say("named", fields{"m": m, "n": len(m)})
	}
	show(nil)
	// At every size, so that some are in the middle of growing, and with holes.
	growing := map[string]int{}
	for i := 0; i < 240; i++ {
		show(growing)
		growing[fmt.Sprint("key", i)] = i
		if i%5 == 4 {
			delete(growing, fmt.Sprint("key", i-2))
		}
	}
	show(map[string]int{"": 1, "\x1b[2J\"": 2})

	// Once large, and so with several tables, but now nearly empty.
	sparse := map[int]string{}
	for i := 0; i < 1500; i++ {
		sparse[i-700] = fmt.Sprint(i)
	}
	numbered(sparse)
	var pairs [][]interface{}
	for i := 0; i < 1500; i++ {
		if i%100 == 0 {
			pairs = append(pairs, []interface{}{i - 700, fmt.Sprint(i)})
		} else {
			delete(sparse, i-700)
		}
	}
	numbered(sparse)
	say("numbered", fields{"m": pairs})

	lists := map[string][]string{"Accept": {"a", "b"}, "Host": {"c"}}
	large := map[Label]Large{"one": {[20]int{19: 7}}}
	pointer := &Large{}
	nested(lists, large, map[int8]*Large{-1: pointer})
	say("nested", fields{"lists": lists, "large": large,
		"pointers": [][]interface{}{{-1, fmt.Sprintf("%p", pointer)}}})
}

func main() {
	results()
	interfaces()
	maps()
	compute(7, 3)
	Served++
}
