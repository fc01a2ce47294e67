# Checks a program, runs it statement by statement, and takes its value.

const MOST_CAUGHT = 20
const SHOWN_ITEMS = 20
const LONGEST_STEP = 1 << 16
const ASSIGNMENTS = Symbol[:(=), :+=, :-=, :*=, :/=]
const NO_VALUE = Symbol[
    :(=), :+=, :-=, :*=, :/=, :.=, :const, :global, :function, :macro, :struct, :module, :using, :import,
]
# Called for their effect: they return a count or a handle that is no answer.
const EFFECTS = Symbol[:write, :push!, :append!, :seed!, :setprecision, :mkdir, :mkpath, :touch]
const GUARDED = Symbol[EFFECTS; :print; :println; :error; :throw; :exit; :main]

mutable struct Run
    scope::Module
    line::Int
    last::Any
    caught::Vector{String}
    error::Union{Nothing,String}
    explains::Bool
end

Run(scope::Module) = Run(scope, 1, nothing, String[], nothing, false)

const CURRENT = Ref{Run}()

function run_to_the_end(request::Request)
    run = CURRENT[] = Run(Main)
    # So that `abspath(PROGRAM_FILE) == @__FILE__` holds.
    setglobal!(Base, :PROGRAM_FILE, string(FILE))
    append!(ARGS, get(request, "args", String[]))
    haskey(request, "seed") && Random.seed!(parse(UInt64, request["seed"][1]))
    request["is_first_try"] == ["true"] && turn_the_compiler_off()
    tree = parsed(run, request["source"][1])
    if run.error === nothing && request["policy"] == ["strict"]
        findings = check(tree, get(request, "allow_imports", String[]))
        haskey(request, "lifted") && filter!(found -> !(found.rule in request["lifted"]), findings)
        isempty(findings) || send("noted", json(map(spell, findings)))
        all(found -> found.rule in WARNINGS, findings) || finish(1, "")
    end
    request["answering"] == ["true"] && watch_handlers!(tree)
    run.explains = request["explains"] == ["true"]
    tables = get(request, "tables", String[])
    load_tables(run.scope, tables, request["source"][1], request["uses_reflection"] == ["true"])
    if request["answering"] == ["true"] || !isempty(tables)
        check_overflow(run.scope, tree)
    end
    # The first to be registered runs last, and after an `exit` of the program's own too.
    atexit(at_exit)
    run.error === nothing && evaluate(run, tree)
    exit(0)
end

"As `--compile=min` does: what is not compiled yet is interpreted."
function turn_the_compiler_off()
    place = fieldoffset(Base.JLOptions, Base.fieldindex(Base.JLOptions, :compile_enabled))
    unsafe_store!(Ptr{Int8}(cglobal(:jl_options)) + place, 3)
end

at_exit(status::Integer) = finish(Base.invokelatest(report, CURRENT[], Int(status) & 0xff)...)

function parsed(run::Run, source::String)
    tree = Meta.parseall(source; filename=string(FILE))::Expr
    for (node, line) in walk(tree)
        if node.head in (:error, :incomplete)
            run.error = describe_syntax(node.args[1], line)
            break
        end
    end
    return tree
end

function evaluate(run::Run, tree::Expr)
    try
        evaluate_each(run, tree)
    catch error
        run.error = describe(error, catch_backtrace(), run.line)
    end
end

function evaluate_each(run::Run, statements::Expr)
    for statement in statements.args
        if statement isa LineNumberNode
            run.line = statement.line
        elseif Meta.isexpr(statement, :toplevel)
            evaluate_each(run, statement)
        else
            run.last = nothing
            placed = Expr(:toplevel, LineNumberNode(run.line, FILE), with_soft_scope(statement))
            value = Core.eval(run.scope, placed)
            is_value(statement, value) && (run.last = value)
            run.explains && statement isa Expr && Base.invokelatest(explain, run, statement)
        end
    end
end

"Tells the host the values of the globals that a statement has set."
function explain(run::Run, statement::Expr)
    statement.head in (:function, :struct, :module, :macro) && return
    names = Symbol[node.args[1] for (node, _) in walk(statement) if node.head in ASSIGNMENTS && node.args[1] isa Symbol]
    for name in filter(name -> isdefined(run.scope, name), unique(names))
        value = getglobal(run.scope, name)
        value isa Union{Function,Base.Generator} && continue
        is_long = value isa AbstractArray && length(value) > SHOWN_ITEMS
        datum = try
            encode(is_long ? Any[value[1:SHOWN_ITEMS]; "…"] : value)
        catch
            continue
        end
        sizeof(datum) < LONGEST_STEP && send("step", "[$(run.line),$(json(string(name))),$datum]")
    end
end

"As at Julia's prompt, a loop at the top level can assign to a global."
function with_soft_scope(@nospecialize(statement))
    may_loop = Meta.isexpr(statement, [:for, :while, :try, :if, :block, :macrocall])
    return may_loop ? Expr(:block, Expr(:softscope, true), statement) : statement
end

function is_value(@nospecialize(statement), @nospecialize(value))
    statement isa Expr || return true
    called = called_by(statement)
    is_a_short_if(statement) && return false
    # `main()` may end with `return 0`, which is an exit status. `println.(rows)` is a loop.
    (called === :main && value === 0 || value isa Array{Nothing}) && return false
    return !(statement.head in NO_VALUE || called in EFFECTS || statement.head === :do && ends_in_a_write(statement))
end

"As `isempty(rows) && println(\"none\")` is."
function is_a_short_if(statement::Expr)
    statement.head in (:&&, :||) || return false
    right = statement.args[end]
    right isa Expr || return false
    return right.head in ASSIGNMENTS || called_by(right) in GUARDED || is_a_short_if(right)
end

ends_in_a_write(block::Expr) = any(found -> called_by(found.first) === :write, walk(block))

function watch_handlers!(tree::Expr)
    for (node, _) in walk(tree)
        if node.head === :try && node.args[2] isa Symbol
            node.args[3] = Expr(:block, Expr(:call, keep_caught, node.args[2]), node.args[3])
        end
    end
end

function keep_caught(@nospecialize(error))
    run = CURRENT[]
    length(run.caught) < MOST_CAUGHT || return
    # A program may print the exception itself, and not its message.
    name = text_of(nameof(typeof(error)))
    for message in (message_of(error), text_of(error))
        push!(run.caught, raised("runtime", name, message, [run.line => ""]))
    end
end

"The exit status, and the report's other fields."
function report(run::Run, status::Int)
    failed(status, error) = (status, ",\"error\":$error")
    run.error === nothing || return failed(1, run.error)
    if status != 0
        message = "the program exited with status $status"
        return failed(status, raised("runtime", "Exit", message, [run.line => ""]))
    end
    try
        return (0, ",\"value\":$(value_of(run)),\"caught\":$(json(run.caught))")
    catch error
        error isa NotAValue || return failed(1, describe(error, catch_backtrace(), run.line))
        message = "`answer` gives $(error.what): a number, text, date, array or dictionary is needed"
        return failed(1, raised("runtime", "InvalidValue", message, Frames()))
    end
end

function value_of(run::Run)
    answer = isdefined(run.scope, :answer) ? getglobal(run.scope, :answer) : nothing
    answer isa Exception && throw(answer)
    answer === nothing || answer isa Function || return encode(answer)
    try
        return run.last === nothing ? "null" : encode(run.last)
    catch error
        return error isa NotAValue ? "null" : rethrow()
    end
end
