# The harness's end of the channel. It reads fields, since Julia has no JSON parser, and writes JSON.

const DESCRIPTOR = 3
const Request = Dict{String,Vector{String}}

exit_now(status) = ccall(:_exit, Union{}, (Cint,), status)

function transfer(call, data::Vector{UInt8})
    done = 0
    while done < length(data)
        more = GC.@preserve data call(pointer(data, done + 1), length(data) - done)
        more < 0 && Libc.errno() == Libc.EINTR && continue
        more > 0 || return false
        done += more
    end
    return true
end

read_some(at, count) = ccall(:read, Cssize_t, (Cint, Ptr{UInt8}, Csize_t), DESCRIPTOR, at, count)
write_some(at, count) = ccall(:write, Cssize_t, (Cint, Ptr{UInt8}, Csize_t), DESCRIPTOR, at, count)

function read_bytes(count)
    data = zeros(UInt8, count)
    # Else the host has no more use for this sandbox.
    return transfer(read_some, data) ? data : exit_now(1)
end

function receive()
    body = String(read_bytes(foldl((sum, byte) -> sum << 8 + byte, read_bytes(4); init=0)))
    fields, request = split(body, '\xff'), Request()
    for index in 2:2:length(fields)
        push!(get!(request, fields[index-1], String[]), fields[index])
    end
    return request
end

function send(kind::String, content::String)
    body = "{\"$kind\":$content}"
    header = UInt8[(sizeof(body) >> shift) % UInt8 for shift in 24:-8:0]
    transfer(write_some, append!(header, codeunits(body)))
end

"Stays until the host has measured this process, which it may then kill."
function finish(status::Int, fields::String)
    flush(stdout)
    Libc.flush_cstdio()
    send("done", "{\"exit_code\":$status$fields}")
    transfer(read_some, zeros(UInt8, 1))
    exit_now(status)
end

function json(text::String)
    spelled = IOBuffer()
    for letter in text
        if !isvalid(letter)
            print(spelled, '\ufffd')
        elseif letter < ' ' || letter == '"' || letter == '\\'
            print(spelled, "\\u", string(UInt32(letter); base=16, pad=4))
        else
            print(spelled, letter)
        end
    end
    return "\"$(String(take!(spelled)))\""
end

json(items::Vector{String}) = "[$(join(items, ','))]"
