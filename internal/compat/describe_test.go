package compat

import (
	"fmt"
	"go/types"
	"reflect"
	"slices"
	"strings"
)

const module = "k8sdiag/"

// apiDescription words an API as lines of "NAME KIND DETAIL". Our types go by their public names and
// never by the package that declares them, so a move behind an alias changes no line. A type with
// no public name is "hidden", and is described as NAME~1 under each name that leads to it.
type apiDescription struct {
	lines       []string
	publicNames map[*types.TypeName]string
	// met lists the hidden types of the line being worded; open those being described, which may refer to themselves.
	met, open []*types.Named
}

// describeAPI describes the exported names for which include is true.
func describeAPI(packages []*types.Package, include func(name string) bool) []string {
	d := apiDescription{publicNames: map[*types.TypeName]string{}}
	var objects []types.Object
	nameOf := func(o types.Object) string { return o.Pkg().Name() + "." + o.Name() }
	for _, p := range packages {
		for _, name := range p.Scope().Names() {
			o := p.Scope().Lookup(name)
			if !o.Exported() || !include(nameOf(o)) {
				continue
			}
			objects = append(objects, o)
			named, isNamed := types.Unalias(o.Type()).(*types.Named)
			if _, isType := o.(*types.TypeName); isType && isNamed && d.publicNames[named.Obj()] == "" {
				d.publicNames[named.Obj()] = nameOf(o)
			}
		}
	}
	for _, o := range objects {
		switch o := o.(type) {
		case *types.Const:
			d.add(nameOf(o), "const", d.spell(o.Type())+" = "+o.Val().ExactString())
		case *types.Var:
			d.add(nameOf(o), "var", d.spell(o.Type()))
		case *types.Func:
			d.add(nameOf(o), "func", d.signature(o.Signature()))
		case *types.TypeName:
			d.addType(nameOf(o), types.Unalias(o.Type()))
		}
	}
	return d.lines
}

func (d *apiDescription) add(name, kind, detail string) {
	d.lines = append(d.lines, strings.TrimSpace(name+" "+kind+" "+detail))
	hidden := d.met
	d.met = nil
	for i, t := range hidden {
		if !slices.Contains(d.open, t) {
			d.open = append(d.open, t)
			d.addType(fmt.Sprintf("%s~%d", name, i+1), t)
			d.open = d.open[:len(d.open)-1]
		}
	}
}

func (d *apiDescription) addType(name string, t types.Type) {
	parameters := ""
	if named, ok := t.(*types.Named); ok {
		parameters = d.typeParameters(named.TypeParams())
	}
	switch u := t.Underlying().(type) {
	case *types.Struct:
		d.add(name, "type", parameters+"struct")
		d.addFields(name, "field", u)
	case *types.Interface:
		// All methods are on one line, because one more breaks those who implement it.
		var methods []string
		for m := range u.Methods() {
			methods = append(methods, m.Name())
		}
		d.add(name, "type", parameters+"interface{"+strings.Join(methods, ", ")+"}")
	default:
		d.add(name, "type", parameters+d.spell(u))
	}
	if types.Comparable(t) {
		d.add(name, "comparable", "")
	}
	for kind, receiver := range map[string]types.Type{"method": t, "pointer-method": types.NewPointer(t)} {
		for m := range types.NewMethodSet(receiver).Methods() {
			if m.Obj().Exported() {
				d.add(name+"."+m.Obj().Name(), kind, d.signature(m.Type().(*types.Signature)))
			}
		}
	}
}

// addFields tells promoted fields from a struct's own, which alone can be set in a literal.
func (d *apiDescription) addFields(name, kind string, s *types.Struct) {
	for i := range s.NumFields() {
		f := s.Field(i)
		if inner, ok := f.Type().Underlying().(*types.Struct); ok && f.Embedded() && !f.Exported() {
			d.addFields(name, "promoted-field", inner)
		}
		if !f.Exported() {
			continue
		}
		d.add(name+"."+f.Name(), kind, d.spell(f.Type()))
		if f.Embedded() {
			d.add(name+"."+f.Name(), "embedded", "")
		}
		for _, key := range []string{"json", "yaml", "expr"} {
			if value, ok := reflect.StructTag(s.Tag(i)).Lookup(key); ok {
				d.add(name+"."+f.Name(), "tag", fmt.Sprintf("%s:%q", key, value))
			}
		}
	}
}

func (d *apiDescription) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Named:
		return d.spellNamed(t)
	case *types.TypeParam:
		return fmt.Sprintf("T%d", t.Index())
	case *types.Pointer:
		return "*" + d.spell(t.Elem())
	case *types.Slice:
		return "[]" + d.spell(t.Elem())
	case *types.Array:
		return fmt.Sprintf("[%d]%s", t.Len(), d.spell(t.Elem()))
	case *types.Map:
		return "map[" + d.spell(t.Key()) + "]" + d.spell(t.Elem())
	case *types.Chan:
		return map[types.ChanDir]string{types.SendRecv: "chan ", types.SendOnly: "chan<- ", types.RecvOnly: "<-chan "}[t.Dir()] + d.spell(t.Elem())
	case *types.Signature:
		return "func" + d.signature(t)
	case *types.Struct:
		var fields []string
		for f := range t.Fields() {
			fields = append(fields, f.Name()+" "+d.spell(f.Type()))
		}
		return "struct{" + strings.Join(fields, "; ") + "}"
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
		return t.String()
	default:
		return t.String()
	}
}

func (d *apiDescription) spellNamed(t *types.Named) string {
	o := t.Obj()
	name := d.publicNames[o]
	switch {
	case o.Pkg() == nil:
		name = o.Name()
	case !strings.HasPrefix(o.Pkg().Path(), module):
		name = o.Pkg().Path() + "." + o.Name()
	case name == "":
		d.met = append(d.met, t)
		return "hidden"
	}
	var arguments []string
	for argument := range t.TypeArgs().Types() {
		arguments = append(arguments, d.spell(argument))
	}
	return name + bracketed(arguments)
}

func (d *apiDescription) signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (all []string) {
		for v := range tuple.Variables() {
			all = append(all, d.spell(v.Type()))
		}
		return all
	}
	parameters := spellAll(s.Params())
	if last := len(parameters) - 1; s.Variadic() {
		parameters[last] = "..." + strings.TrimPrefix(parameters[last], "[]")
	}
	return strings.TrimSpace(d.typeParameters(s.TypeParams()) + "(" + strings.Join(parameters, ", ") + ") " + strings.Join(spellAll(s.Results()), ", "))
}

func (d *apiDescription) typeParameters(list *types.TypeParamList) string {
	var constraints []string
	for p := range list.TypeParams() {
		constraints = append(constraints, d.spell(p.Constraint()))
	}
	return bracketed(constraints)
}

func bracketed(items []string) string {
	if len(items) == 0 {
		return ""
	}
	return "[" + strings.Join(items, ", ") + "]"
}
