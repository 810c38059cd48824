package cgroup

// Tasks share the node's network. What they may bind there is settled by programs
// that the kernel runs at each bind: one on a task's own group, for what it may
// do beyond its account's rights, and after it one on the tree, which keeps each
// port for the account that it is assigned to. Neither needs a process to answer.

import (
	"encoding/binary"
	"errors"
	"fmt"
	"runtime"
	"slices"

	"golang.org/x/sys/unix"
)

// The places of fields in a struct bpf_sock_addr, which comes in register 1.
const ip4Field, ip6Field, portField = 4, 8, 24

// A program's answers. The last also waives CAP_NET_BIND_SERVICE, from Linux 5.12.
const refuse, allow, grant = 0, 1, 3

// The kernel's functions that the programs call.
const lookUp, currentUser, setError = 1, 15, 187

var errNoNetwork = errors.New("that needs a root agent, and cgroup v2 mounted at least beside v1")

func answer(code uint32) []instruction {
	return []instruction{op(set, 0, 0, 0, code), op(exit, 0, 0, 0, 0)}
}

// wire returns a port as it reads in portField.
func wire(port uint32) uint32 {
	return uint32(binary.NativeEndian.Uint16(binary.BigEndian.AppendUint16(nil, uint16(port))))
}

// Redirect applies a task's rules to its group, before anything is forked into it.
func (g Group) Redirect(rules Binds) error {
	if len(rules.Granted)+len(rules.Aliases) == 0 && rules.AnyBelow == 0 {
		return nil
	} else if g.Network == "" {
		return errNoNetwork
	}
	for _, hook := range []uint32{unix.BPF_CGROUP_INET4_BIND, unix.BPF_CGROUP_INET6_BIND} {
		if err := attach(g.Network, hook, rules.atBind()); err != nil {
			return err
		}
	}
	if !rules.Loopback {
		return nil
	}
	return errors.Join(
		attach(g.Network, unix.BPF_CGROUP_INET4_CONNECT, rules.atConnect(ip4Field, []byte{127, 0, 0, 1})),
		attach(g.Network, unix.BPF_CGROUP_INET6_CONNECT, rules.atConnect(ip6Field, []byte{15: 1})))
}

func (b Binds) atBind() []instruction {
	const port = 2
	program := b.replaceAliases()
	for _, granted := range b.Granted {
		program = append(append(program, op(skipUnless, port, 0, 2, wire(granted))), answer(grant)...)
	}
	return append(append(program,
		op(swapOrder, port, 0, 0, 16), op(skipIfAtLeast, port, 0, 2, b.AnyBelow),
		op(set, port, 0, 0, 0), op(store, 1, port, portField, 0)), answer(allow)...)
}

// atConnect replaces aliases in connections to one address.
func (b Binds) atConnect(field int16, ip []byte) (program []instruction) {
	const word = 2
	for part := range slices.Chunk(ip, 4) {
		program = append(program, op(load, word, 1, field, 0), op(set, 0, 0, 0, allow),
			op(skipIf, word, 0, 1, binary.NativeEndian.Uint32(part)), op(exit, 0, 0, 0, 0))
		field += 4
	}
	return slices.Concat(program, b.replaceAliases(), answer(allow))
}

// replaceAliases leaves the port that it started with in register 2, unless it has answered.
func (b Binds) replaceAliases() []instruction {
	const port = 2
	program := []instruction{op(load, port, 1, portField, 0)}
	for _, alias := range b.Aliases {
		program = append(append(program, op(skipUnless, port, 0, 4, wire(alias.From)),
			op(set, port, 0, 0, wire(alias.To)), op(store, 1, port, portField, 0)), answer(allow)...)
	}
	return program
}

// PortGuard keeps a tree's tasks from binding ports that belong to another
// account. It holds from its first Claim until its process exits.
type PortGuard struct {
	Tree Tree
	// owners is the kernel's map of each port's portOwner, or 0 before there is one.
	owners int
}

// portOwner is zero for a port that is free.
type portOwner struct {
	uid uint32
	// block is the upper half of the numbers of the account's containers.
	block uint32
}

// Claim keeps a port for an account, and for the 65,536 users from block on unless that is 0.
func (p *PortGuard) Claim(port, uid, block uint32) error {
	if p.owners == 0 {
		if err := p.open(); err != nil {
			return fmt.Errorf("guard the tasks' ports: %w", err)
		}
	}
	owner := portOwner{uid, block >> 16}
	if block == 0 {
		owner.block = 1 << 16 // nobody's
	}
	return p.put(port, owner)
}

// Release frees a port.
func (p *PortGuard) Release(port uint32) error {
	if p.owners == 0 {
		return nil
	}
	return p.put(port, portOwner{})
}

func (p *PortGuard) put(port uint32, owner portOwner) error {
	var pinner runtime.Pinner
	defer pinner.Unpin()
	_, err := bpf(unix.BPF_MAP_UPDATE_ELEM, struct {
		table, _   uint32
		key, value uint64
	}{table: uint32(p.owners), key: address(&pinner, new(wire(port))), value: address(&pinner, &owner)})
	return err
}

func (p *PortGuard) open() error {
	owners, err := bpf(unix.BPF_MAP_CREATE, struct{ kind, keyBytes, valueBytes, entries uint32 }{unix.BPF_MAP_TYPE_ARRAY, 4, 8, 1 << 16})
	if err != nil {
		return err
	}
	// Programs that look for a free port go on after EADDRINUSE. Before Linux 5.18, a refusal is always EPERM.
	inUse := []instruction{op(set, 1, 0, 0, ^uint32(unix.EADDRINUSE)+1), op(call, 0, 0, 0, setError)}
	for _, hook := range []uint32{unix.BPF_CGROUP_INET4_BIND, unix.BPF_CGROUP_INET6_BIND} {
		if _, err = link(p.Tree.Root.Network, hook, guard(owners, inUse)); err != nil {
			_, err = link(p.Tree.Root.Network, hook, guard(owners, nil))
		}
		if err != nil {
			return errors.Join(err, unix.Close(owners))
		}
	}
	p.owners = owners
	return nil
}

func guard(owners int, beforeRefusal []instruction) []instruction {
	const result, key, uid, block, stack = 0, 2, 6, 7, 10
	allowUnless := func(code, a, b uint8) []instruction {
		return append([]instruction{op(code, a, b, 2, 0)}, answer(allow)...)
	}
	return slices.Concat(
		[]instruction{
			op(load, key, 1, portField, 0), op(store, stack, key, -4, 0), op(move, key, stack, 0, 0), op(add, key, 0, 0, ^uint32(4)+1),
			op(setWide, 1, unix.BPF_PSEUDO_MAP_FD, 0, uint32(owners)), {}, op(call, 0, 0, 0, lookUp),
		},
		allowUnless(skipUnless, result, 0),
		[]instruction{op(load, uid, result, 0, 0), op(load, block, result, 4, 0)},
		allowUnless(skipUnless, block, 0),
		[]instruction{op(call, 0, 0, 0, currentUser), op(moveLow, result, result, 0, 0)},
		allowUnless(skipIfOther, result, uid),
		[]instruction{op(shiftRight, result, 0, 0, 16)},
		allowUnless(skipIfOther, result, block),
		beforeRefusal, answer(refuse))
}
