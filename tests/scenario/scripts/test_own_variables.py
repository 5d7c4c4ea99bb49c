"""Scripts name the program's own variables. The expected values are printed by the program, or
stand in its source."""

from harness import CLANG, GCC, Toolchain, build, for_each
from scripting import ORDERS, PRICED, PRINT_ORDER, Scripting, lines_of

PLAIN = Toolchain("gcc", ("-O0",))
TOOLCHAINS = [PLAIN, GCC, Toolchain("clang", ("-O0",)), CLANG]

# Each is the body of a clause at the entry of charge(), and what it prints.
AT_CHARGE = {
    "floats_keep_their_own_digits": (
        "print((order->size.height, discount));",
        ["(0.1, 0.0)", "(2.5, 0.25)", "(0.7, 0.5)"],
    ),
    "reals_in_maps": (
        "@sum[order->item] = sum(order->price); @least = min(order->price); @mean = avg(discount);",
        ["@least: 1.25", "@mean: 0.25", "@sum[green soap]: 1.25", "@sum[tea]: 12.5"],
    ),
    "enums_as_keys": ("@[order->colour] = count();", ["@[BLUE]: 1", "@[RED]: 2"]),
    "enums_in_printf": (
        r'printf("%s=%d\n", order->colour, order->colour);',
        ["RED=1", "BLUE=40", "RED=1"],
    ),
    "enums_compare": (
        'print((order->colour == RED, order->colour == "BLUE", order->colour > 1));',
        ["(1, 0, 0)", "(0, 1, 1)", "(1, 0, 0)"],
    ),
    "strings_compare": ('if (order->item == "tea") { print(order->code); }', ["T-1", "T-333"]),
    "members_and_elements": (
        "print((order->size.width, order->flags, order->counts[2], order->code[0]));",
        ["(10, 5, 3, 84)", "(-4, 2, 6, 83)", "(7, 7, 9, 84)"],
    ),
    "a_map_is_read_before_it_is_assigned": (
        "print(quantity - @last); @last = quantity; @sum = @sum + order->price;",
        ["2", "1", "1", "@last: 4", "@sum: 13.75"],
    ),
    "a_map_of_strings_is_read_before_it_is_assigned": (
        "if (@last != order->item) { @changes++; } @last = order->item;",
        ["@changes: 3", "@last: tea"],
    ),
    "a_variable_turns_out_to_be_real": (
        "$total = 0; $total += order->price; print($total);",
        ["2.5", "1.25", "10.0"],
    ),
    "the_extremes_of_an_unsigned_variable": (
        "@least = min(ticket); @most = max(ticket);",
        [f"@least: {2**63 - 2}", f"@most: {2**63}"],
    ),
}


class InC(Scripting):
    @for_each(TOOLCHAINS)
    def test_locals_at_a_line(self, toolchain):
        program = build(ORDERS, toolchain)
        for point in (f'at:"orders.c:{PRICED}"', f"uprobe:{program}@orders.c:{PRICED}"):
            lines, result = self.script(f"{point} {{ {PRINT_ORDER} }}", "--", program)
            self.assertEqual(lines, lines_of(result.stdout), result)
            self.assertEqual(len(lines), 3)

    @for_each(TOOLCHAINS)
    def test_a_call_has_its_arguments_its_result_and_a_duration(self, toolchain):
        script = r"""at:"charge%call" /duration > 0 && duration < 1h/ {
            printf("%s %d %.4f\n", order->code, quantity, retval); }"""
        lines, result = self.script(script, "--", build(ORDERS, toolchain))
        self.assertEqual(lines, [" ".join(line.split()[-5:-2]) for line in lines_of(result.stdout)])

    @for_each(AT_CHARGE)
    def test_at_an_entry(self, case):
        body, expected = case
        self.assertEqual(self.printed(f'at:"charge" {{ {body} }}', "--", build(ORDERS)), expected)

    @for_each(AT_CHARGE)
    def test_a_recording_gives_the_same(self, case):
        body, expected = case
        self.record("-P", "charge%call *order quantity discount ticket", "--", build(ORDERS))
        self.assertEqual(self.printed(f'at:"charge" {{ {body} }}', "-i", "sonde.data"), expected)

    def test_globals_and_a_whole_struct(self):
        lines = self.printed('at:"main" { print(shop_name); print(tin); }', "--", build(ORDERS))
        tin = "{ .colour = BLUE, .size = { .width = -2, .height = 0.3 } }"
        self.assertEqual(lines, ["corner shop", tin])

    def test_a_list_is_walked(self):
        script = """at:"charge" {
            $ids = 0; $each = order; while ($each) { $ids += $each->id; $each = $each->next; }
            print($ids); }"""
        self.assertEqual(self.printed(script, "--", build(ORDERS)), ["6", "5", "3"])

    def test_a_map_carries_a_pointer_with_its_type(self):
        script = """at:"charge" { @order[tid] = order; }
            at:"paint%return" { print((@order[tid]->code, retval)); delete(@order[tid]); }"""
        lines = self.printed(script, "--", build(ORDERS))
        self.assertEqual(lines, ["(T-1, RED)", "(S-22, BLUE)", "(T-333, GREEN)"])

    def test_the_clause_that_reads_a_string_may_come_first(self):
        script = r"""at:"paint" { printf("%s\n", @code[tid]); delete(@code[tid]); }
            at:"charge" { @code[tid] = order->code; }"""
        self.assertEqual(self.printed(script, "--", build(ORDERS)), ["T-1", "S-22", "T-333"])

    def test_end_computes_with_reals(self):
        script = r"""at:"charge" { @sum = sum(order->price); @n = count(); }
            END { printf("%.3f\n", @sum / @n); clear(@sum); delete(@n); }"""
        self.assertEqual(self.printed(script, "--", build(ORDERS))[0], f"{13.75 / 3:.3f}")

    def test_a_map_that_is_still_empty_is_zero(self):
        script = 'BEGIN { print(@price + 5); } at:"charge" { @price = order->price; }'
        self.assertEqual(self.printed(script, "--", build(ORDERS)), ["5", "@price: 10.0"])

    def test_a_variable_that_has_no_value_yet_is_counted(self):
        _, result = self.script('at:"charge" { @ = sum(left); }', "--", build(ORDERS, PLAIN))
        self.assertRegex(result.stderr, r"3 times, this had no value there.*\n.*\n +\^~~~\n")


class InOtherLanguages(Scripting):
    @for_each([PLAIN, CLANG.plus("-fstandalone-debug")])
    def test_a_method_that_throws(self, toolchain):
        script = r"""at:"shop::Cart::add%call" {
            printf("%s|%s|%d|%d|%s|%d|%d\n", name, owner, this->id, index, kind,
                   shop::opened, retval);
        }"""
        lines, result = self.script(script, "--", build("scripts/cart.cc", toolchain))
        self.assertEqual(lines, lines_of(result.stdout))
        self.assertEqual(len(lines), 2)
        self.assertRegex(
            result.stderr, "once, this clause did not run, .* had no return of its own"
        )

    def test_go_while_the_stack_moves(self):
        script = r"""at:"main.sell%call" {
            printf("%s %.2f %d %s %d %d\n", item.Name, item.Price, item.Sizes[1], note,
                   main.sold, retval);
        }"""
        lines, result = self.script(script, "--", build("scripts/stall.go"))
        self.assertEqual(lines, lines_of(result.stdout), result)
        self.assertEqual(len(lines), 3)

    def test_rust_shows_only_the_variant_that_an_enum_holds(self):
        script = r"""at:"weigh" {
            printf("%s %d %s %s %s\n", item.name, item.sizes[1], item.kind, note, item.weight);
        }"""
        lines, result = self.script(script, "--", build("scripts/basket.rs"))
        self.assertEqual(lines, lines_of(result.stdout), result)
        self.assertEqual(len(lines), 2)

    def test_the_objects_of_cpython(self):
        script = """at:"builtin_id" { @[v->ob_type->tp_name] = count(); }"""
        code = "class Pear: pass\nfor _ in range(70): id(Pear())"
        self.assertIn("@[Pear]: 70", self.printed(script, "--", "python3.11d", "-S", "-c", code))
