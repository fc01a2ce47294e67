# The strict policy's check. It gives the model quick, precise feedback, and guards nothing.

const ALLOWED_MODULES = split("""
    Base Base64 Core CRC32c Dates DelimitedFiles LinearAlgebra Logging Main Printf Random SHA
    SparseArrays Statistics Test TOML Unicode UUIDs""")
const RULES = Dict(
    Symbol(name) => rule
    for (rule, names) in [
        "eval" => "eval evalfile include include_string ccall @eval @ccall",
        "subprocess" => "run Cmd @cmd Distributed",
        "network" => "download Downloads LibCURL LibGit2 Pkg Sockets",
    ]
    for name in split(names)
)
# With the place of the path that each writes to.
const WRITERS = Dict(
    :write => 1, :writedlm => 1, :rm => 1, :mkdir => 1, :mkpath => 1, :touch => 1,
    :cp => 2, :mv => 2, :symlink => 2,
)
const OUTSIDE = r"^(?!/(?:tmp|scratch|dev)/)/|(?:^|/)\.\.(?:/|$)"
const ALLOCATORS = (:zeros, :ones, :fill, :trues, :falses, :rand, :randn, :repeat, :Array, :Vector, :Matrix)
const ABSURD_COUNT = 1e9
const WARNINGS = ("endless_loop", "allocation")

struct Finding
    rule::String
    subject::String
    line::Int
end

spell(found::Finding) = "{\"rule\":\"$(found.rule)\",\"subject\":$(json(found.subject)),\"line\":$(found.line)}"

"Each expression with its line, but for what is inside those whose head is among `closed`."
function walk(root::Expr, closed::Vector{Symbol}=Symbol[], line::Int=1, found=Pair{Expr,Int}[])
    push!(found, root => line)
    root.head in closed && return found
    for part in root.args
        part isa LineNumberNode && (line = part.line)
        part isa Expr && walk(part, closed, line, found)
    end
    return found
end

"The last name in `f`, `Base.f` or `Vector{Int}`."
function name_of(@nospecialize(callee))::Symbol
    callee isa Symbol && return callee
    callee isa QuoteNode && return name_of(callee.value)
    callee isa GlobalRef && return callee.name
    Meta.isexpr(callee, :.) && return name_of(callee.args[end])
    Meta.isexpr(callee, [:curly, :call, :where, :(::)]) && return name_of(callee.args[1])
    return :_
end

called_by(node::Expr) = node.head in (:call, :macrocall) ? name_of(node.args[1]) : :_

function check(tree::Expr, allowed::Vector{String})
    nodes, findings = walk(tree), Finding[]
    own = Symbol[name_of(node.args[1]) for (node, _) in nodes if node.head in (:function, :(=), :module)]
    for (node, line) in nodes
        note(rule, subject) = push!(findings, Finding(rule, text_of(subject), line))
        for name in modules_loaded_by(node)
            is_allowed = string(name) in ALLOWED_MODULES || string(name) in allowed
            # Running the program reports a missing one better.
            if !is_allowed && Base.identify_package(string(name)) !== nothing
                note(get(RULES, name, "import"), name)
            end
        end
        called = called_by(node)
        if !(called in own)
            haskey(RULES, called) && note(RULES[called], called === Symbol("@cmd") ? "a command" : called)
            target = written_by(node, called)
            target isa String && occursin(OUTSIDE, target) && note("write", target)
            count = count_allocated_by(node, called)
            count >= ABSURD_COUNT && note("allocation", count)
        end
        is_endless(node) && note("endless_loop", "")
    end
    return findings
end

function modules_loaded_by(node::Expr)
    names = Symbol[]
    for path in (node.head in (:using, :import) ? node.args : Any[])
        while path isa Expr
            path = path.args[1]
        end
        path === :. || push!(names, path)
    end
    return names
end

function written_by(call::Expr, called::Symbol)
    mode = get(call.args, 3, nothing)
    opens_to_write = called === :open && mode isa String && occursin(r"[aw+]", mode)
    place = opens_to_write ? 1 : get(WRITERS, called, 0)
    return place == 0 ? nothing : get(call.args, place + 1, nothing)
end

function count_allocated_by(call::Expr, called::Symbol)
    called in ALLOCATORS || called === :collect || return 0.0
    sizes = Float64[constant(size) for size in call.args[(called === :fill ? 3 : 2):end]]
    return prod(filter(!isnan, sizes))
end

function constant(@nospecialize(node))::Float64
    node isa Union{Int,Float64} && return node
    Meta.isexpr(node, :call) && length(node.args) > 2 || return NaN
    parts = Float64[constant(part) for part in node.args[2:end]]
    operator = node.args[1]
    operator === :* && return prod(parts)
    operator === :+ && return sum(parts)
    operator === :(:) && return parts[end] - parts[1] + 1
    return operator === :^ && parts[1] >= 0 ? parts[1]^parts[2] : NaN
end

function is_endless(loop::Expr)
    loop.head === :while && loop.args[1] === true || return false
    leaves(node) = node.head === :return || called_by(node) in (:error, :throw, :exit, Symbol("@goto"))
    body = loop.args[2]::Expr
    return !any(found -> leaves(found.first), walk(body, [:function, :->])) &&
           !any(found -> found.first.head === :break, walk(body, [:for, :while]))
end
