// Describes an error in the program's own terms, with none of the harness's frames.

using System;
using System.Collections.Generic;
using System.Linq;
using System.Management.Automation;
using System.Text.RegularExpressions;
using static Abacist.Channel;

namespace Abacist;

internal static class Errors
{
    public static string Raised(string kind, string name, string message, params string[] frames) =>
        $"{{\"kind\":\"{kind}\",\"name\":{Json(name)},\"message\":{Json(message)},\"frames\":{Json(frames)}}}";

    public static string Frame(int line, string place = "") => $"[{line},{Json(place)}]";

    public static Report Failure(string error, int status = 1) => new(status, $",\"error\":{error}");

    public static string Describe(ErrorRecord error, Exception thrown = null)
    {
        var frames = new List<string>();
        foreach (Match frame in Regex.Matches(error.ScriptStackTrace ?? "", @"^at (.*?), <No file>: line (\d+)$", RegexOptions.Multiline))
        {
            var place = frame.Groups[1].Value.Split('<')[0];
            frames.Insert(0, Frame(int.Parse(frame.Groups[2].Value), place));
        }
        if (frames.Count == 0 && error.InvocationInfo?.ScriptLineNumber > 0)
        {
            frames.Add(Frame(error.InvocationInfo.ScriptLineNumber));
        }
        var cause = (error.Exception is ParentContainsErrorRecordException ? thrown ?? error.Exception : error.Exception).GetBaseException();
        var name = cause.GetType().Name;
        // The rest is advice for a person at a terminal.
        var message = cause is CommandNotFoundException missing ? $"the command `{missing.CommandName}` is not installed" : error.ToString();
        return Raised(cause is OutOfMemoryException ? "memory" : "runtime", name, message, frames.Distinct().ToArray());
    }
}
