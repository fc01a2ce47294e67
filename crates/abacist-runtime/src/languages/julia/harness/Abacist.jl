"""
Runs one Julia program inside a sandbox, and reports its value or its error.

It is a package, so that it is compiled once, at installation, together with all that the programs
in `rehearsal.jl` call.
"""
module Abacist

import Dates
import LinearAlgebra
import Random

include("channel.jl")
include("encode.jl")
include("errors.jl")
include("check.jl")
include("checked.jl")
include("tables.jl")
include("run.jl")
include("rehearsal.jl")

function main()
    while true
        send("ready", "{\"toolchain\":$(json("julia $VERSION"))}")
        request = receive()
        haskey(request, "source") && return run_to_the_end(request)
        rehearse(Module(), QUICK_SAMPLE)
    end
end

if ccall(:jl_generating_output, Cint, ()) == 1
    # Else Julia keeps only the code that this package's own functions are seen to call.
    ccall(:jl_tag_newly_inferred_enable, Cvoid, ())
    rehearse_everything()
    ccall(:jl_tag_newly_inferred_disable, Cvoid, ())
    columns_of("a,b,c,d\n1,2.5,\"x\",2020-01-02\n", ["integer", "number", "text", "date"])
    precompile(main, ())
    precompile(flush, (Base.PipeEndpoint,))
    precompile(string, (Int,))
    precompile(Core.kwcall, (NamedTuple{(:digits,),Tuple{Int}}, typeof(round), Float64))
    precompile(at_exit, (Cint,))
    precompile(at_exit, (Int,))
end

end
