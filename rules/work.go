package rules

import (
	"errors"
	"reflect"
	"regexp"
	"regexp/syntax"
	"strings"
	"sync/atomic"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	exprchecker "github.com/expr-lang/expr/checker"
	"github.com/expr-lang/expr/compiler"
	"github.com/expr-lang/expr/conf"
	"github.com/expr-lang/expr/vm"
)

// expr bounds memory but not time, and cannot be cancelled. An expression that could be slow is
// therefore rewritten to count its steps as it runs. Steps, unlike time, are the same on every machine.
const (
	// maxSteps takes some tens of milliseconds. Two nested loops over 100 labels fit in it.
	maxSteps = 250_000
	// An expression that has overrun this often gets fewer steps, or thousands of signals would each pay in full.
	maxOverruns, reducedSteps = 10, 5_000
	// bytesPerStep is how much text counts as one value.
	bytesPerStep = 16
	// fileSteps is for a function that may read a time zone from disk.
	fileSteps = 500

	// These names cannot be typed in an expression.
	meterVariable, meterFunction, spendFunction, matchFunction = "the meter", "new meter", "spend steps", "match pattern"
)

var errTooMuchWork = errors.New("the expression takes too many steps; loop over less, or use shorter texts and patterns")

// meter counts the steps of one run.
type meter struct {
	steps, limit int
	// overruns is shared by all runs of the expression.
	overruns *atomic.Int64
}

func newMeter(overruns *atomic.Int64) *meter {
	if overruns.Load() >= maxOverruns {
		return &meter{limit: reducedSteps, overruns: overruns}
	}
	return &meter{limit: maxSteps, overruns: overruns}
}

func (m *meter) spend(steps int) error {
	if m.steps += steps; m.steps > m.limit {
		m.overruns.Add(1)
		return errTooMuchWork
	}
	return nil
}

// stepsOf returns what a machine's last run counted, if anything.
func stepsOf(machine *vm.VM) int {
	for _, variable := range machine.Variables {
		if m, ok := variable.(*meter); ok {
			return m.steps
		}
	}
	return 0
}

// sizeOf counts the values and text in v, up to just over a limit: shared parts may make them countless.
func sizeOf(v reflect.Value, limit int) int {
	size := 1
	switch v.Kind() {
	case reflect.Interface:
		return sizeOf(v.Elem(), limit)
	case reflect.String:
		size += v.Len() / bytesPerStep
	case reflect.Slice, reflect.Array:
		for i := 0; i < v.Len() && size <= limit; i++ {
			size += sizeOf(v.Index(i), limit-size)
		}
	case reflect.Map:
		for entry := v.MapRange(); size <= limit && entry.Next(); {
			size += sizeOf(entry.Key(), limit-size) + sizeOf(entry.Value(), limit-size)
		}
	default:
	}
	return size
}

// A cost gives the steps that an operation takes for one of its operands.
type cost func(operand any) int

func bySize(operand any) int { return sizeOf(reflect.ValueOf(operand), maxSteps) }

func bySquare(operand any) int {
	size := min(bySize(operand), 1<<15)
	return size + size*size/8
}

func bySearch(operand any) int {
	if reflect.ValueOf(operand).Kind() == reflect.Map {
		return 1
	}
	return bySize(operand)
}

var (
	ignoresCase = regexp.MustCompile(`\(\?[msU]*i`)
	wideRange   = regexp.MustCompile(`-(\\x\{|[^[:ascii:]])`)
)

// parseSteps is the work of parsing a regular expression, which folds the case of a range letter by letter.
func parseSteps(pattern string) int {
	const classSteps, foldSteps = 500, 25_000
	steps := len(pattern) + classSteps*strings.Count(strings.ToLower(pattern), `\p`)
	if ignoresCase.MatchString(pattern) {
		steps += foldSteps * len(wideRange.FindAllStringIndex(pattern, maxSteps/foldSteps))
	}
	return steps
}

// patternSize is about the number of instructions in a regular expression, each of which may run for each byte.
func patternSize(pattern string) int {
	var size func(*syntax.Regexp) int
	size = func(re *syntax.Regexp) int {
		total := 1 + min(len(re.Rune), 8) + len(re.Rune)/8
		for _, sub := range re.Sub {
			total += size(sub) * max(1, re.Min, re.Max)
		}
		return min(total, maxSteps+1)
	}
	re, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return 1 // compiling it reports the error
	}
	return size(re)
}

func matchSteps(patternSize int, text any) int {
	return min(patternSize, 1<<15) * min(bySize(text), 1<<15)
}

// meterOptions declare what a rewritten expression calls.
var meterOptions = []expr.Option{
	expr.Function(spendFunction, func(args ...any) (any, error) {
		m, steps, operand := args[0].(*meter), args[1].(*cost), args[2]
		return operand, m.spend((*steps)(operand))
	}),
	expr.Function(matchFunction, func(args ...any) (any, error) {
		m, text, pattern := args[0].(*meter), args[1], args[2]
		if text == nil || pattern == nil {
			return false, nil
		}
		if err := m.spend(parseSteps(pattern.(string))); err != nil {
			return nil, err
		}
		size := patternSize(pattern.(string))
		if err := m.spend(size + matchSteps(size, text)); err != nil {
			return nil, err
		}
		return regexp.MatchString(pattern.(string), text.(string))
	}),
}

// mayBeSlow reports whether an expression can take longer than one look at each of its operands.
func mayBeSlow(root ast.Node) bool {
	return nil != ast.Find(root, func(node ast.Node) bool {
		switch n := node.(type) {
		case *ast.BuiltinNode:
			return n.Name != "duration" && n.Name != "len"
		case *ast.BinaryNode:
			return n.Operator == "matches"
		case *ast.CallNode, *ast.VariableDeclaratorNode:
			return true
		}
		return false
	})
}

// compileMetered is expr.Compile with the rewriting. That comes after the check of types, which it would blur.
func compileMetered(source string, options ...expr.Option) (*vm.Program, error) {
	config, overruns := conf.CreateNew(), new(atomic.Int64)
	expr.Function(meterFunction, func(...any) (any, error) { return newMeter(overruns), nil })(config)
	for _, option := range append(options, meterOptions...) {
		option(config)
	}
	for name := range config.Disabled {
		delete(config.Builtins, name)
	}
	tree, err := exprchecker.ParseCheck(source, config)
	if err != nil {
		return nil, err
	}
	ast.Walk(&tree.Node, metering{})
	charge(&tree.Node, bySize) // a message prints all of it
	tree.Node = &ast.VariableDeclaratorNode{Name: meterVariable, Value: call(meterFunction), Expr: tree.Node}
	return compiler.Compile(tree, config)
}

// metering makes each operation pay for its operands before it runs. It holds the nodes that are done, since a ?: b has a twice.
type metering map[ast.Node]bool

// Visit is called for children before their parent.
func (done metering) Visit(node *ast.Node) {
	if done[*node] {
		return
	}
	defer func() { done[*node] = true }()
	switch n := (*node).(type) {
	case *ast.PredicateNode:
		steps := 0
		ast.Find(n.Node, func(inner ast.Node) bool {
			if text, ok := inner.(*ast.StringNode); ok {
				steps += len(text.Value) / bytesPerStep
			}
			steps++
			return false
		})
		charge(&n.Node, func(result any) int { return steps/4 + bySize(result) })
	case *ast.BuiltinNode:
		meterBuiltin(n)
	case *ast.CallNode:
		if name, ok := n.Callee.(*ast.IdentifierNode); !ok || name.Value != spendFunction {
			for i := range n.Arguments {
				charge(&n.Arguments[i], bySize)
			}
		}
	case *ast.MemberNode:
		chargeUnlessLiteral(&n.Property, bySize)
	case *ast.PairNode:
		chargeUnlessLiteral(&n.Key, bySize)
	case *ast.BinaryNode:
		meterOperator(node, n)
	}
}

func meterBuiltin(n *ast.BuiltinNode) {
	steps := cost(bySize)
	switch n.Name {
	case "len":
		steps = bySearch
	case "uniq":
		steps = bySquare
	case "trim":
		if len(n.Arguments) > 1 {
			steps = bySquare
		}
	case "date", "timezone":
		steps = func(operand any) int { return fileSteps + bySize(operand) }
	}
	for i, argument := range n.Arguments {
		if _, isLoop := argument.(*ast.PredicateNode); !isLoop {
			charge(&n.Arguments[i], steps)
		}
	}
}

func meterOperator(node *ast.Node, n *ast.BinaryNode) {
	switch n.Operator {
	case "&&", "and", "||", "or", "??":
	case "matches":
		if pattern, ok := n.Right.(*ast.StringNode); ok {
			size := patternSize(pattern.Value)
			charge(&n.Left, func(text any) int { return matchSteps(size, text) / 4 })
		} else {
			replace(node, call(matchFunction, &ast.IdentifierNode{Value: meterVariable}, n.Left, n.Right))
		}
	case "in":
		chargeUnlessLiteral(&n.Left, bySize)
		charge(&n.Right, bySearch)
	default:
		chargeUnlessLiteral(&n.Left, bySize)
		chargeUnlessLiteral(&n.Right, bySize)
	}
}

// chargeUnlessLiteral leaves literals to the loop that they stand in.
func chargeUnlessLiteral(node *ast.Node, steps cost) {
	switch (*node).(type) {
	case *ast.StringNode, *ast.IntegerNode, *ast.FloatNode, *ast.BoolNode, *ast.NilNode:
	default:
		charge(node, steps)
	}
}

func charge(node *ast.Node, steps cost) {
	replace(node, call(spendFunction, &ast.IdentifierNode{Value: meterVariable}, &ast.ConstantNode{Value: &steps}, *node))
}

func replace(node *ast.Node, with ast.Node) {
	with.SetNature(*(*node).Nature())
	ast.Patch(node, with)
}

func call(function string, arguments ...ast.Node) ast.Node {
	return &ast.CallNode{Callee: &ast.IdentifierNode{Value: function}, Arguments: arguments}
}
