description: Tells the chat at once, and the manager if nobody answers
capsules:
  at_once: {type: notices, repeat: 4h}
  chat: {type: http_out, from: at_once, url: "${secrets.chat}", body: '{"text": "${input.text}"}'}
  ignored: {type: notices, after: "${params.escalate_after}"}
  manager: {type: mail_out, from: ignored, to: ["${params.manager}"]}
