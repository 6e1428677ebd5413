package rules

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"
	"github.com/expr-lang/expr/builtin"
	"github.com/expr-lang/expr/file"
	"github.com/expr-lang/expr/parser"
	"github.com/expr-lang/expr/vm"

	"k8sdiag/internal/text/duration"
	"k8sdiag/internal/text/suggest"
	"k8sdiag/internal/text/words"
)

const (
	maxExpressionBytes = 16 << 10
	maxLoopDepth       = 2
)

// flaw is a fault in an expression, at a character counted from 0.
type flaw struct {
	offset  int
	message string
}

func (b *loadBudget) compileCondition(source, kind string) (*vm.Program, []flaw) {
	if source == "" {
		return nil, nil
	}
	return b.compile(source, kind, expr.AsBool(), expr.WarnOnAny())
}

func (b *loadBudget) compile(source, kind string, options ...expr.Option) (*vm.Program, []flaw) {
	if b.exhausted() {
		return nil, nil // the load has failed already
	}
	if len(source) > maxExpressionBytes {
		return nil, []flaw{{0, fmt.Sprintf("the expression is longer than %d KiB", maxExpressionBytes>>10)}}
	}
	if flaws := b.spend(len(source)); flaws != nil {
		return nil, flaws
	}
	source = straighten(source)
	tree, err := parser.Parse(source)
	if err != nil {
		return nil, []flaw{explain(err, source)}
	}
	if flaws := b.admit(tree.Node); flaws != nil {
		return nil, flaws
	}
	l := linter{kind: kind, fields: fieldNames(kind), depth: map[ast.Node]int{}}
	l.check(tree.Node)
	if len(l.flaws) > 0 {
		return nil, append(l.flaws, b.spend(len(l.flaws)*flawSteps)...)
	}
	blank, build := environment(Signal{Kind: kind}), expr.Compile
	if mayBeSlow(tree.Node) {
		build = compileMetered
	}
	program, err := build(source, append([]expr.Option{
		expr.Env(blank),
		expr.DisableBuiltin("duration"),
		expr.Function("duration", func(args ...any) (any, error) {
			text, _ := args[0].(string)
			return duration.Parse(text)
		}, new(func(string) time.Duration)),
	}, options...)...)
	if err != nil {
		return nil, []flaw{explain(err, source)}
	}
	// What is too slow for a signal with no facts would be so for most.
	var machine vm.VM
	if _, err := machine.Run(program, blank); errors.Is(err, errTooMuchWork) {
		return nil, append(b.spend(maxSteps), flaw{0, errTooMuchWork.Error()})
	}
	return program, b.spend(stepsOf(&machine))
}

var quotedText = regexp.MustCompile(`"(\\.|[^"\\])*"|'(\\.|[^'\\])*'|` + "`[^`]*`" + `|[“„][^“”"]*[”“]|‘[^‘’']*’`)

// straighten reads a pair of smart quotes as straight ones, except inside a string.
func straighten(source string) string {
	return quotedText.ReplaceAllStringFunc(source, func(text string) string {
		runes := []rune(text)
		switch inner := string(runes[1 : len(runes)-1]); runes[0] {
		case '“', '„':
			return `"` + inner + `"`
		case '‘':
			return "'" + inner + "'"
		}
		return text
	})
}

var bareDuration = regexp.MustCompile(`(^|[\s<>=])\d+[smhdw]\b`)

func explain(err error, source string) flaw {
	f := flaw{message: err.Error()}
	if located := (*file.Error)(nil); errors.As(err, &located) {
		f = flaw{located.From, located.Message}
	}
	switch {
	case strings.Contains(f.message, "unrecognized character") && strings.ContainsAny(f.message, "“”‘’„"):
		f.message += `; use straight quotes (")`
	case strings.Contains(f.message, "time.Duration"), strings.Contains(f.message, "bad number") && bareDuration.MatchString(source):
		f.message += `; write a duration as duration("5m")`
	case strings.Contains(f.message, `Operator("=")`):
		f.message += "; compare with ==, or with matches for a pattern"
	case strings.HasPrefix(f.message, "expected bool"):
		f.message = "a condition must be true or false: " + f.message
	}
	return f
}

func holds(condition *vm.Program, env any) (bool, error) {
	if condition == nil {
		return true, nil
	}
	result, err := run(condition, env)
	return result == true, err
}

func run(program *vm.Program, env any) (any, error) {
	result, err := expr.Run(program, env)
	if located := (*file.Error)(nil); errors.As(err, &located) {
		return nil, errors.New(located.Message) // without the snippet, which takes several lines
	}
	return result, err
}

// linter finds what expr would accept and then fail on, never match with, or run for ever on.
// Unlike expr it also reports every unknown name, not only the first.
type linter struct {
	kind              string
	fields, variables []string
	depth             map[ast.Node]int
	flaws             []flaw
	tooDeep           bool
}

func (l *linter) check(root ast.Node) {
	ast.Find(root, func(n ast.Node) bool {
		if let, ok := n.(*ast.VariableDeclaratorNode); ok {
			l.variables = append(l.variables, let.Name)
		}
		return false
	})
	ast.Walk(&root, l)
}

func (l *linter) add(at ast.Node, format string, args ...any) {
	l.flaws = append(l.flaws, flaw{at.Location().From, fmt.Sprintf(format, args...)})
}

// Visit is called for children before their parent.
func (l *linter) Visit(node *ast.Node) {
	if len(l.flaws) >= maxFlaws || l.tooDeep {
		return
	}
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		l.checkName(n)
	case *ast.BuiltinNode:
		l.checkCall(n)
	case *ast.BinaryNode:
		switch n.Operator {
		case "..":
			l.add(n, "ranges are not allowed; compare with >= and <=")
		case "==", "!=", "in":
			l.checkValue(n.Left, n.Right)
			l.checkValue(n.Right, n.Left)
		}
	case *ast.PredicateNode:
		deepest := 0
		ast.Find(n.Node, func(inner ast.Node) bool { deepest = max(deepest, l.depth[inner]); return false })
		if l.depth[n] = deepest + 1; deepest == maxLoopDepth {
			l.tooDeep = true
			l.add(n, "loops such as any and all may be nested %d deep at most", maxLoopDepth)
		}
	}
}

func (l *linter) checkName(n *ast.IdentifierNode) {
	if slices.Contains(l.fields, n.Value) || slices.Contains(l.variables, n.Value) {
		return
	}
	typed := words.Clip(n.Value, 60)
	if kinds := kindsWith(typed); len(kinds) > 0 {
		l.add(n, "signal %s has no field %s; it belongs to %s", l.kind, typed, words.List(kinds, len(kinds)))
	} else if meant, ok := suggest.Closest(typed, l.fields); ok {
		l.add(n, "unknown field %s; did you mean %s?", typed, meant)
	} else if meant, ok := suggest.Closest(typed, builtin.Names); ok && len(typed) > 5 {
		l.add(n, "unknown name %s; did you mean the function %s?", typed, meant)
	} else {
		l.add(n, "unknown field %s (text needs quotes); the fields are %s", typed, strings.Join(l.fields, ", "))
	}
}

func (l *linter) checkCall(n *ast.BuiltinNode) {
	if n.Name == "now" {
		l.add(n, "now() is not available, so that rules can be tested; use age, or a maintenance window")
	}
	if n.Name != "duration" || len(n.Arguments) != 1 {
		return
	}
	if literal, ok := n.Arguments[0].(*ast.StringNode); ok {
		if _, err := duration.Parse(literal.Value); err != nil {
			l.add(n, "duration(%q): %v", literal.Value, err)
		}
	}
}

// checkValue refuses comparing a field with a value that it never has.
func (l *linter) checkValue(field, value ast.Node) {
	name, ok := field.(*ast.IdentifierNode)
	if !ok || fixedValues[name.Value] == "" {
		return
	}
	possible := strings.Fields(fixedValues[name.Value])
	switch v := value.(type) {
	case *ast.ArrayNode:
		for _, item := range v.Nodes {
			l.checkValue(field, item)
		}
	case *ast.StringNode:
		if slices.Contains(possible, v.Value) {
			return
		}
		if meant, ok := suggest.Closest(v.Value, possible); ok {
			l.add(v, "%s is never %q; did you mean %q?", name.Value, v.Value, meant)
		} else {
			l.add(v, "%s is never %q; it is one of %s", name.Value, v.Value, strings.Join(possible, ", "))
		}
	}
}
