// The harness's end of the channel. It reads fields and writes JSON by itself, since .NET's JSON
// library takes longer to load than most programs take to run.

using System;
using System.Buffers.Binary;
using System.Collections.Generic;
using System.IO;
using System.Text;
using Microsoft.Win32.SafeHandles;

namespace Abacist;

internal sealed class Request
{
    public string Source;
    public int? Seed;
    public bool IsStrict;
    public bool IsAnswering;
    public bool Explains;
    public bool UsesReflection;
    public readonly List<string[]> Tables = new();
    public readonly List<string> Arguments = new();
    public readonly List<string> Allowed = new();
    public readonly List<string> Lifted = new();
}

/// <summary>The exit status, and the report's other fields.</summary>
internal sealed record Report(int Status, string Fields = "");

internal static class Channel
{
    private static readonly FileStream Link = new(new SafeFileHandle(3, false), FileAccess.ReadWrite, 0);

    public static Request Receive()
    {
        var fields = new Queue<string>();
        ReadOnlySpan<byte> rest = Read(BinaryPrimitives.ReadInt32BigEndian(Read(4)));
        for (int end; (end = rest.IndexOf((byte)0xFF)) >= 0; rest = rest[(end + 1)..])
        {
            fields.Enqueue(Encoding.UTF8.GetString(rest[..end]));
        }
        var request = new Request();
        while (fields.TryDequeue(out var name) && fields.TryDequeue(out var text))
        {
            switch (name)
            {
                case "source": request.Source = text.TrimStart('\uFEFF'); break;
                case "seed": request.Seed = (int)(ulong.Parse(text) % int.MaxValue); break;
                case "policy": request.IsStrict = text == "strict"; break;
                case "answering": request.IsAnswering = text == "true"; break;
                case "explains": request.Explains = text == "true"; break;
                case "uses_reflection": request.UsesReflection = text == "true"; break;
                case "tables": request.Tables.Add(text.Split(' ')); break;
                case "lifted": request.Lifted.Add(text); break;
                case "args": request.Arguments.Add(text); break;
                case "allow_imports" or "allow_commands": request.Allowed.Add(text); break;
            }
        }
        return request;
    }

    private static byte[] Read(int length)
    {
        var data = new byte[length];
        if (Link.ReadAtLeast(data, length, false) < length)
        {
            // The host has no more use for this sandbox.
            Environment.Exit(1);
        }
        return data;
    }

    public static void Send(string kind, string content)
    {
        var frame = Encoding.UTF8.GetBytes($"size{{\"{kind}\":{content}}}");
        BinaryPrimitives.WriteInt32BigEndian(frame, frame.Length - 4);
        Link.Write(frame);
    }

    /// <summary>Stays until the host has measured this process, which it may then kill.</summary>
    public static void Finish(Report report)
    {
        Send("done", $"{{\"exit_code\":{report.Status}{report.Fields}}}");
        Link.ReadByte();
        Environment.Exit(report.Status);
    }

    public static string Json(string text)
    {
        var spelled = new StringBuilder("\"");
        foreach (var letter in text)
        {
            _ = letter is < ' ' or '"' or '\\' ? spelled.Append($"\\u{(int)letter:x4}") : spelled.Append(letter);
        }
        return spelled.Append('"').ToString();
    }

    public static string Json(IEnumerable<string> items) => $"[{string.Join(',', items)}]";
}
