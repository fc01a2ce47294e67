# Describes an exception in the program's own terms, with none of the harness's frames.

const FILE = Symbol("/scratch/program.jl")
const Frames = Vector{Pair{Int,String}}

function raised(kind::String, name::String, message::String, frames::Frames)
    spelled = json(String["[$line,$(json(place))]" for (line, place) in frames])
    return "{\"kind\":\"$kind\",\"name\":$(json(name)),\"message\":$(json(message)),\"frames\":$spelled}"
end

"`line` is that of the statement that was running."
function describe(@nospecialize(error), backtrace, line::Int)
    error isa LoadError && return describe(error.error, backtrace, line)
    frames = Frames()
    for frame in Iterators.reverse(stacktrace(backtrace))
        name = string(frame.func)
        is_named = Base.isidentifier(name) || Base.isoperator(name)
        is_own = basename(string(frame.file)) == "program.jl" && frame.line > 0
        is_own && push!(frames, frame.line => is_named ? name : "")
    end
    isempty(frames) && push!(frames, line => "")
    name, message = text_of(nameof(typeof(error))), message_of(error)
    # What Julia finds only when it lowers a statement.
    if error isa ErrorException && startswith(message, "syntax: ")
        return raised("syntax", "SyntaxError", String(chopprefix(message, "syntax: ")), frames)
    end
    kind = error isa OutOfMemoryError ? "memory" : "runtime"
    return raised(kind, name, String(chopprefix(message, "$name: ")), frames)
end

function message_of(@nospecialize(error))::String
    # Julia would search every method for candidates, which takes seconds to compile.
    if error isa MethodError && error.args isa Tuple
        types = join(String["::$(typeof(argument))" for argument in items_of(error.args)], ", ")
        return "no method matching $(error.f)($types)"
    end
    text = Base.invokelatest(sprint, showerror, error)::String
    missing_package = match(r"^ArgumentError: Package (\w+) not found", text)
    missing_package === nothing || return "the module `$(missing_package[1])` is not installed"
    return join(Iterators.takewhile(!startswith(r"Stacktrace|Suggestion|$"), split(text, '\n')), ' ')
end

function describe_syntax(@nospecialize(error), line::Int)
    message = text_of(error)
    if error isa Meta.ParseError && error.detail isa Base.JuliaSyntax.ParseError
        faults = filter(found -> found.level === :error, error.detail.diagnostics)
        message = first(faults).message
        line = Base.JuliaSyntax.source_line(error.detail.source, first(faults).first_byte)
    end
    return raised("syntax", "ParseError", message, [line => ""])
end
