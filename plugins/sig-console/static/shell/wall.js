import { byID } from '../common/dom.js';
import { changeView, view } from '../common/view.js';

/** Has the buttons enter and leave the wall, and the browser's own way out of the full screen too. */
export function followWallControls() {
  for (const id of ['wall', 'alarm-wall']) byID(id).addEventListener('click', enterWall);
  byID('leave-wall').addEventListener('click', leaveWall);
  document.addEventListener('fullscreenchange', () => !document.fullscreenElement && leaveWall());
}

function enterWall() {
  changeView({ wall: true, to: undefined, open: '', edit: false });
  // Where the browser refuses, the wall still fills its window.
  document.documentElement.requestFullscreen?.().catch(() => {});
}

export function leaveWall() {
  if (document.fullscreenElement) void document.exitFullscreen();
  if (!view.wall) return;
  changeView({ wall: false });
  byID(view.page ? 'alarm-wall' : 'wall').focus();
}
